"""The quick part of benchmarks/known_truths.py. It catches intervals that are grossly wrong."""

import pytest
from scipy.stats import binom
from truths import LEAST_PASSED, MOST_OVERCLAIMED, all_settings, score

QUICK = {name: setting for name, setting in all_settings().items() if setting.quick}
FALSE_ALARM = 1e-4


def least_share(replicates, chance):
    return binom.ppf(FALSE_ALARM, replicates, chance) / replicates


@pytest.mark.parametrize("name", QUICK)
def test_the_defaults_find_the_truth(name):
    replicates = QUICK[name].quick
    found = score(QUICK[name], replicates, seed=1000)
    least_covered = least_share(replicates, found.stated - MOST_OVERCLAIMED)
    assert least_covered > 0, "too few replicates for this test to fail"
    assert found.covered >= least_covered
    assert found.passed >= least_share(replicates, LEAST_PASSED)
