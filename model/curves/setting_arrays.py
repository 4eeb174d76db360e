"""Settings as arrays with a value for each frame, since they may change through a piece."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..music.curve import Floats
from ..music.sections import Section, in_force
from ..music.settings import Settings
from .levels import resting_level


class SettingArrays(NamedTuple):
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


def setting_arrays(table: Sequence[Settings], places: np.ndarray | None = None) -> SettingArrays:
    """`places` gives each frame's place in the table."""
    columns = np.array([_row(settings) for settings in table], dtype=float).T
    return SettingArrays(*(columns if places is None else columns.take(places, axis=1)))


def settings_over_time(
    settings: Settings, sections: Sequence[Section], times_s: Floats
) -> SettingArrays:
    """Without sections, each array holds one value for all the frames."""
    table = [settings, *(section.applied_to(settings) for section in sections)]
    return setting_arrays(table, in_force(sections, times_s) if sections else None)
