"""Turns settings into arrays with a value for each frame, as they may change through a piece."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..music.curve import Floats
from ..music.sections import Section, in_force
from ..music.settings import Settings
from .levels import resting_level


class SettingArrays(NamedTuple):
    """The numeric settings, each with a value for every frame, or one value for all."""

    resting: Floats  # the level of the mood
    together: Floats
    velocity: Floats
    depth: Floats
    variation: Floats
    seed: Floats
    low: Floats  # NaN is auto
    high: Floats


@lru_cache(maxsize=1024)
def _row(x: Settings) -> tuple[float | None, ...]:
    """Return one value for each field of SettingArrays."""
    return (
        resting_level(x),
        x.together,
        x.velocity,
        x.depth,
        x.variation,
        x.seed,
        x.minimum,
        x.maximum,
    )


def setting_arrays(table: Sequence[Settings], indices: np.ndarray | None = None) -> SettingArrays:
    """Return the settings as arrays: a value for each entry of `table`, or each index into it."""
    columns = np.array([_row(settings) for settings in table], dtype=float).T
    return SettingArrays(*(columns if indices is None else columns.take(indices, axis=1)))


def settings_over_time(
    settings: Settings, sections: Sequence[Section], times_s: Floats
) -> SettingArrays:
    """Return the settings in force at each time. Without sections, each array has one value."""
    table = [settings, *(section.applied_to(settings) for section in sections)]
    return setting_arrays(table, in_force(sections, times_s) if sections else None)
