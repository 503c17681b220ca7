"""Correlated slopes on small data, under each link, beside nutpie: effective draws per CPU second.

    python benchmarks/small_slopes.py --python PYTHON_WITH_PYMC_AND_NUTPIE

nutpie gets non-centred effects and the logs of the gaps, and is charged for sampling alone.
"""

import argparse
import json
import subprocess
import sys
import time

import numpy as np

LINKS = ["logit", "probit", "cloglog", "loglog", "cauchit"]
SEEDS = [1, 2, 3]
ROWS, GROUPS = 240, 12


def simulated():
    rng = np.random.default_rng(0)
    group, x = np.arange(ROWS) % GROUPS, rng.normal(size=ROWS)
    effects = rng.multivariate_normal([0, 0], [[0.8, 0.25], [0.25, 0.3]], GROUPS)[group]
    latent = 0.6 * x + effects[:, 0] + effects[:, 1] * x - rng.gumbel(size=ROWS)
    return {"y": np.digitize(latent, [-2, -0.8, 0.2, 1.2]), "x": x, "g": group}


def ours(link):
    import ordinalis as od

    priors = {"cut": od.Flat(), "coef": od.Normal(0, 2.5), "sd_g": od.HalfNormal(2)}
    model = od.Model("y ~ x + (1 + x | g)", simulated(), link=link, priors=priors)
    model.fit(seed=0, threads=1)
    for seed in SEEDS:
        start = time.process_time()
        fit = model.fit(seed=seed, threads=1)
        seconds = time.process_time() - start
        ess = fit.summary(["cut", "coef", "sd_g", "cor_g", "effect_g"]).ess_bulk.min()
        yield ess * fit.diagnose().ok / seconds


def by_nutpie(link):
    import arviz as az
    import nutpie
    import pymc as pm
    import pytensor.tensor as pt

    cdf = {
        "logit": pt.sigmoid,
        "probit": lambda x: 0.5 * pt.erfc(-x / np.sqrt(2)),
        "cloglog": lambda x: -pt.expm1(-pt.exp(x)),
        "loglog": lambda x: pt.exp(-pt.exp(-x)),
        "cauchit": lambda x: 0.5 + pt.arctan(x) / np.pi,
    }[link]
    y, x, group = simulated().values()
    with pm.Model() as model:
        gaps = pm.HalfFlat("gaps", shape=3)
        cut = pm.Flat("middle") + pt.stack([-gaps[0], 0.0, gaps[1], gaps[1] + gaps[2]])
        sd, cor = pm.HalfNormal("sd", 2, shape=2), 2 * pm.Beta("half_cor", 2, 2) - 1
        z = pm.Normal("z", shape=(2, GROUPS))
        slope = sd[1] * (cor * z[0] + pt.sqrt(1 - cor**2) * z[1])
        effect = pm.Deterministic("effect", pt.stack([sd[0] * z[0], slope]))
        location = effect[0][group] + (pm.Normal("coef", 0, 2.5) + effect[1][group]) * x
        low, high = np.flatnonzero(y == 0), np.flatnonzero(y == 4)
        inner = np.flatnonzero((y > 0) & (y < 4))
        between = cdf(cut[y[inner]] - location[inner]) - cdf(cut[y[inner] - 1] - location[inner])
        ends = cdf(cut[0] - location[low]), 1 - cdf(cut[3] - location[high])
        pm.Potential("answers", sum(pt.log(each).sum() for each in (between, *ends)))
        pm.Deterministic("cut", cut)
    compiled = nutpie.compile_pymc_model(model)
    for seed in SEEDS:
        options = {"chains": 4, "cores": 1, "tune": 400, "seed": seed, "progress_bar": False}
        start = time.process_time()
        nutpie.sample(compiled, **options, return_raw_trace=True)
        seconds = time.process_time() - start
        names = ["cut", "coef", "sd", "half_cor", "effect"]
        ess = az.ess(nutpie.sample(compiled, **options), var_names=names)
        yield min(float(each.min()) for each in ess.values()) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--python", default=sys.executable, help="where nutpie is installed")
    parser.add_argument("--peer", choices=LINKS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        print(json.dumps(float(np.median(list(by_nutpie(options.peer))))))
        return
    print("| Link | Ours | nutpie | Ratio |\n| --- | ---: | ---: | ---: |")
    for link in LINKS:
        printed = subprocess.check_output([options.python, __file__, "--peer", link], text=True)
        peer, own = json.loads(printed.splitlines()[-1]), np.median(list(ours(link)))
        print(f"| {link} | {own:,.0f} | {peer:,.0f} | {own / peer:.1f} |", flush=True)


if __name__ == "__main__":
    main()
