"""What did Michelson's 100 measurements of 1879 say about the speed of light, and were they right?

The whole workflow: elicit a prior, check the model, check the prior, infer, and confirm by MCMC.

data/README.md gives the sources of the data and of the historical figures.

Usage: python speed_of_light.py [output folder, by default "output"]
"""

import sys
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ppl_bayes as pb

DATA = Path(__file__).parents[1] / "data"
# Light does 299,792.458 km/s in a vacuum. Michelson measured in air, and this is the modern value
# on the scale of his table (Stigler, 1977).
MODERN = 299_734.5

output = Path(sys.argv[1] if len(sys.argv) > 1 else "output")
output.mkdir(parents=True, exist_ok=True)
plt.switch_backend("agg")


def section(title, *results):
    print(f"\n{title}\n{'-' * len(title)}", *results, sep="\n")


# Foucault had found 298,000 km/s in 1862, and the aberration of starlight gave about 301,000. So
# the speed lies between 297,000 and 302,000, and a better apparatus will keep virtually all of its
# readings within some distance of their mean that is between 50 and 1,000.
prior = pb.NormalGamma.elicit(mean=(297_000, 302_000), half_width=(50, 1000), coverage="exact")
section("1. The prior, from what was known in 1879 (km/s)", prior)

fit = pb.NormalModel(prior).fit(pd.read_csv(DATA / "michelson.csv")["speed"])
section("2. Could a normal model have given these data?", fit.check_model())
section("3. Do the data contradict the prior?", fit.check_prior())
section(
    "4. Inference",
    f"The mean:         {fit.posterior('mu').hpd()}",
    f"The spread:       {fit.posterior('sigma').hpd()}",
    f"One more reading: {fit.predictive().hpd()}",
)
section(
    "5. The evidence about the modern value",
    fit.evidence("mu", MODERN),
    "The readings share an error, which no check of the readings alone could reveal.",
)

mcmc = fit.sample(draws=4000, seed=1879)
section("6. The exact answers beside PyMC's", pb.compare(fit, mcmc))

# Newcomb timed light over 7,442 m (Gelman et al., Bayesian Data Analysis, section 3.2), which at
# the speeds above takes 24,640 to 25,060 ns. His table leaves out 24,800 ns, and the same
# half-widths come to between 4 and 83 ns.
timing = pb.NormalGamma.elicit(mean=(-160, 260), half_width=(4, 83), coverage="exact")
newcomb = pb.NormalModel(timing).fit(pd.read_csv(DATA / "newcomb.csv")["deviation"])
section("7. Newcomb's passage times of 1882, two of which are wild", newcomb.check_model())

tree = mcmc.to_datatree()
plot = az.plot_dist(
    tree,
    var_names=["mu", "sigma"],
    ci_kind="hdi",
    ci_prob=0.95,
    visuals={"point_estimate_text": False},
    figure_kwargs={"figsize": (9, 3.5), "layout": "constrained"},
)
for name in ("mu", "sigma"):
    exact, ax = fit.posterior(name), plot.get_target(name, {})
    grid = np.linspace(exact.ppf(0.0002), exact.ppf(0.9998), 200)
    ax.plot(grid, exact.pdf(grid), "k--")
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel("km/s")
plot.add_title("Michelson, 1879: MCMC (solid, with its mean and 95% HDI) and exact (dashed)")
plot.savefig(output / "posterior.png", dpi=150)
plt.close("all")

fit.report(("mu", MODERN), title="Michelson's speed of light, 1879").to_html(output / "report.html")
tree.to_netcdf(output / "michelson.nc")
section("Saved", *(output / name for name in ("report.html", "posterior.png", "michelson.nc")))
