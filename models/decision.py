"""Should a lot be shipped, when 4 of 60 sampled parts are faulty?

Shipping costs 2,000 times the faulty share in returns; reworking the lot costs 100 whatever it
holds. The best action has the least posterior risk.
"""

import ppl_bayes as pb


def cost(theta, action):
    return 2000 * theta if action == "ship" else 100


model = pb.BernoulliModel(pb.Beta(2, 38))
fit = model.fit(n=60, successes=4)
mcmc = fit.sample(seed=1)

for each in (fit, mcmc):
    print(each.decide("theta", cost, actions=["ship", "rework"]))

print("\nEstimates of the faulty share")
print(fit.decide("theta", "quadratic"))
print(fit.decide("theta", "absolute"))

print("\nBefore the data, the Bayes rule has less risk than the observed share")
print(model.risk("theta", n=60))
print(model.risk("theta", n=60, rule=lambda x: x.mean()))

print()
print(pb.compare(fit, mcmc))
