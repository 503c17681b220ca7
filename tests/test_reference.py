"""Default fits against long runs of independent samplers."""

import numpy as np
import pytest
from workloads import MODELS, fitter, reference


@pytest.mark.parametrize("name", MODELS)
def test_the_posterior_matches_its_reference(shared, name):
    fit, expected = fitter(shared, name)(seed=1), reference(name)
    assert fit.diagnose().ok, str(fit.diagnose())
    assert fit.diagnose().divergences == 0
    found = fit.summary().loc[expected.index]
    error = np.hypot(found.sd / np.sqrt(found.ess_bulk), expected.mcse_mean)
    assert (abs(found["mean"] - expected["mean"]) < 5 * error).all()
    assert (abs(found.sd / expected.sd - 1) < 0.15).all()
