"""How far made-up phrasing may take the curve from the level that was asked for."""

import numpy as np
import pytest

from hairpin.model.curves.ask.asked import Asked
from hairpin.model.curves.hear.texture import Timing
from hairpin.model.curves.levels import STEPS_PER_LEVEL, value_of
from hairpin.model.curves.phrase.phrasing import Phrased
from hairpin.model.curves.phrase.setting_arrays import setting_arrays
from hairpin.model.curves.realise.values import realise
from hairpin.model.curves.rules import Rules
from hairpin.model.music.settings import Settings

MP = 4.0


def values(phrasing, lasting_s, level=MP, **asked):
    """Two points in the middle of a long phrase, far from its entry and its ending."""
    ones = np.ones(2)
    timing = Timing(np.arange(2), ones > 0, *np.outer((1, 1, 20, 20, 1, 1), ones))
    phrased = Phrased(*np.zeros((len(Phrased._fields), 2)))
    phrased = phrased._replace(level=level * ones, gesture=np.array(phrasing, float))
    asked = Asked(**{name: asked.get(name, 0) * ones for name in Asked._fields})
    lasting_s = lasting_s and np.array(lasting_s, float)
    return realise(
        timing, phrased, asked, setting_arrays([Settings()]), Rules(), False, lasting_s
    ).dynamics


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("source", "room"), [("marked", 0.6), ("own", 0.125)])
def test_a_phrases_average_over_time_stays_near_the_asked_level(source, room, sign):
    found = values([1.5 * sign, -sign], [0.9, 0.1], hold=1, pinned=MP, **{source: 1})
    mean = (np.average(found, weights=[0.9, 0.1]) - value_of(MP)) / STEPS_PER_LEVEL
    assert mean == pytest.approx(sign * room, abs=0.1)
    assert np.ptp(found) > 2 * STEPS_PER_LEVEL


@pytest.mark.parametrize(("level", "room"), [(MP, 0.9), (6, 0.45)])
def test_live_every_moment_stays_near_a_marking(level, room):
    found = values([9, -9], None, hold=1, pinned=level, marked=1)
    assert (found - value_of(level)) / STEPS_PER_LEVEL == pytest.approx([room, -room], abs=0.03)


@pytest.mark.parametrize(("level", "limits"), [(6, [127, 8]), (1, [38, 8]), (0, [13.5, 4.5])])
def test_phrasing_never_clips_and_at_most_doubles_a_soft_value(level, limits):
    assert values([1e4, -1e4], [1, 1], level) == pytest.approx(limits, abs=0.01)
