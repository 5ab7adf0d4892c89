"""A fast, cycle-approximate NPU performance simulator.

>>> import npusim
>>> model, chip = npusim.Model("mobilenet-v2"), npusim.Profile("kdp720")
>>> npusim.run(model, chip.set({"memory.sram.kib": 2048})).fits
True
>>> len(npusim.sweep(model, chip, vary={"clock_mhz": [500, 700]}))
2
"""

from npusim._calibrate import Calibration, calibrate
from npusim._errors import Error, NpusimWarning, ProfileError, ReadError, RequestError, ScheduleError
from npusim._model import Model, models
from npusim._native import VERSION as _VERSION
from npusim._profile import Profile, profiles
from npusim._result import Explanation, Result, explain, run
from npusim._sweep import SweepResult, pareto, sweep

__version__ = _VERSION
__all__ = [
    "Calibration",
    "Error",
    "Explanation",
    "Model",
    "NpusimWarning",
    "Profile",
    "ProfileError",
    "ReadError",
    "RequestError",
    "Result",
    "ScheduleError",
    "SweepResult",
    "calibrate",
    "explain",
    "models",
    "pareto",
    "profiles",
    "run",
    "sweep",
]
