from pathlib import Path

import pytest
import seeds
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
seeds.install()


def pytest_configure(config):
    config.addinivalue_line("markers", f"recorded_seeds: {seeds.VARIABLE} does not shift its seeds")


def pytest_report_header():
    return f"seeds shifted by {seeds.SHIFT}" if seeds.SHIFT else None


def pytest_runtest_setup(item):
    seeds.pause(item.get_closest_marker("recorded_seeds") is not None)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which does not ship with the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data are not beside this checkout")
    return folder
