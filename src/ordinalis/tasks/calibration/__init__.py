"""Simulation-based calibration."""

from typing import TYPE_CHECKING

from ordinalis import catalogue

if TYPE_CHECKING:
    from ordinalis.tasks.calibration.task import Calibration as Calibration, calibrate as calibrate

catalogue.register(__name__, public={"task": "calibrate Calibration"})
