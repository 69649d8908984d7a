"""Can earlier studies be borrowed from without being trusted blindly?

History says that about 20% of patients respond, but 24 of 40 new ones do. The historical prior is
in conflict, and drags the estimate down. Mixed with a vague component, it gives way.
"""

import ppl_bayes as pb

historical = pb.Beta(20, 80)
robust = pb.Mixture([historical, pb.Beta(1, 1)], [0.8, 0.2])

for name, prior in {"historical": historical, "robust": robust}.items():
    model = pb.BernoulliModel(prior)
    print(f"The {name} prior is worth {model.prior_ess():.0f} patients")
    for responders in (9, 24):
        fit = model.fit(n=40, successes=responders)
        mean, p_value = fit.posterior("theta").mean(), fit.check_prior()["theta"].p_value
        print(f"  {responders:2} of 40: posterior mean {mean:.3f}, conflict p-value {p_value:.2g}")

fit = pb.BernoulliModel(robust).fit(n=40, successes=24)
print(f"\nAfter 24 of 40, the vague component has weight {fit.posterior().weights[1]:.4f}")
print(pb.compare(fit, fit.sample(seed=1)))
