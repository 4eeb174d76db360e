"""Turns settings into arrays with a value for each frame, as they may change through a piece."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...music.curve import Floats
from ...music.lanes import EXPRESSION_LANE
from ...music.sections import Section, in_force
from ...music.settings import Settings
from ..levels import Scale, resting_level, scale_of
from .balance import ROLES


class SettingArrays(NamedTuple):
    """The numeric settings, each with a value for every frame, or one value for all."""

    resting: Floats  # the level of the mood
    role_levels: Floats  # added for a chosen role; NaN is auto
    together: Floats
    velocity: Floats
    depth: Floats
    has_expression: Floats
    minimum: Floats  # NaN is auto
    maximum: Floats
    scale: Scale


@lru_cache(maxsize=1024)
def _row(x: Settings) -> tuple[float | None, ...]:
    """Return one value for each array of SettingArrays."""
    role_levels = ROLES[x.role].levels if x.role in ROLES else None
    amounts = x.together, x.velocity, x.depth, EXPRESSION_LANE in x.lanes, x.minimum, x.maximum
    return resting_level(x), role_levels, *amounts, *scale_of(x.minimum, x.maximum)


def setting_arrays(table: Sequence[Settings], indices: np.ndarray | None = None) -> SettingArrays:
    """Return the settings as arrays: a value for each entry of `table`, or each index into it."""
    columns = np.array([_row(settings) for settings in table], dtype=float).T
    columns = columns if indices is None else columns.take(indices, axis=1)
    count = len(Scale._fields)
    return SettingArrays._make([*columns[:-count], Scale(*columns[-count:])])


def settings_over_time(
    settings: Settings, sections: Sequence[Section], times_s: Floats
) -> SettingArrays:
    """Return the settings in force at each time. Without sections, each array has one value."""
    table = [settings, *(section.applied_to(settings) for section in sections)]
    return setting_arrays(table, in_force(sections, times_s) if sections else None)
