import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import ordinalis as od


def test_the_design_and_the_interval_reach_a_fit_and_a_survey(cli):
    rng = np.random.default_rng(1)
    poll = pd.DataFrame({name: rng.integers(1, 6, 200) for name in ("y", "x", "w", "h", "c")})
    poll.to_csv("poll.csv", index=False)
    options = {"survey_weights": "w", "strata": "h", "clusters": "c", "interval": 0.8, "seed": 1}
    flags = [word for k, v in options.items() for word in (f"--{k.replace('_', '-')}", v)]
    fit = cli("fit", "poll.csv", "y ~ x", *flags, "--format", "csv").table
    assert_allclose(fit["upper"], od.fit("y ~ x", poll, **options).summary()["upper"], rtol=1e-5)
    survey = cli("survey", "poll.csv", "--items", "y", *flags, "--format", "csv").table
    assert_allclose(survey["upper"], od.survey(poll, items=["y"], **options).table.upper, rtol=1e-5)
