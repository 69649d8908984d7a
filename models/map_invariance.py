"""Is the best estimate of theta squared the square of the best estimate of theta?

Not for the posterior mode: with s successes in n and a uniform prior, it is s / n for theta but
((s - 1) / (n - 1)) squared for the square. The relative belief estimate has no such flaw.
"""

import ppl_bayes as pb


def square(theta):
    return theta**2


fit = pb.BernoulliModel(pb.Beta(1, 1)).fit(n=10, successes=3)

mode, mode_of_square = (fit.posterior(psi).mode() for psi in ("theta", square))
print(f"Mode: theta {mode:.4f}, squared {mode**2:.4f}, of the square {mode_of_square:.4f}")

best, best_square = (fit.relative_belief(psi).estimate for psi in ("theta", square))
print(f"Relative belief: theta {best:.4f}, squared {best**2:.4f}, of the square {best_square:.4f}")

print()
print(pb.compare(fit, fit.sample(seed=1)))
