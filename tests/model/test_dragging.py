"""A drag redoes only what it changed, and ends where a fresh start would."""

from dataclasses import replace

import numpy as np
import pytest

from hairpin.model.curves.locking import locks_of
from hairpin.model.curves.performer import Performer
from hairpin.model.music.controllers import CONTROL
from hairpin.model.music.direction import Direction
from hairpin.model.music.edits import swell
from hairpin.model.music.steering import Steering
from support.material import melody, performer, piece_of_lines

NAMES = "Oboe", "Horn", "Viola"
SETTINGS = (
    {},
    {"library": "spitfire"},
    {"depth": 0},
    {"min": 30, "max": 110, "expression": 11},
    {"shorts": 1, "vibrato": 21},
)


def points(curve):
    return curve.times_s.tolist(), curve.values.tolist()


def everything(performance):
    found = {None: points(performance.line)}
    for key, curves in performance.tracks.items():
        found |= {(key, name): points(lane.messages) for name, lane in curves.lanes.items()}
        found[key] = points(curves.level), np.asarray(curves.velocities).tolist()
    return found


# In the last, a drag begins just after an entry under a level that the user set.
@pytest.mark.parametrize(("seed", "checks_every"), [*((x, 4) for x in range(5)), (125, 1)])
def test_curves_after_a_series_of_drags_are_those_of_a_fresh_start(seed, checks_every):
    draw, used = np.random.default_rng(seed), Performer(*performer().networks)
    piece = piece_of_lines({x: melody(seed + n, 40, rests=0.3) for n, x in enumerate(NAMES)})
    set_levels = np.array([(0, CONTROL, 1, 50), (20, CONTROL, 1, 90)], float)
    piece = replace(piece, tracks=(*piece.tracks[:2], replace(piece.tracks[2], events=set_levels)))
    direction = Direction().changed(SETTINGS[seed % len(SETTINGS)])
    steering = Steering().marked(8, "p").marked(12, "cresc.").marked(30, "ff")
    if seed % 2:
        locks = locks_of(piece, used.perform(piece, direction), (16, 24), ["Horn"])
        steering = steering.locked(locks).tied_to(piece).rerolled(4, 12)
    nudges = []
    for count in range(1, 9):
        start, whose = draw.uniform(-5, 60), (None, None, *NAMES)[draw.integers(5)]
        end = start + draw.uniform(1, 15)
        nudges.append(swell((start, end), [(start + end) / 2] * 2, draw.uniform(-4, 4), whose))
        if draw.random() < 0.4:
            del nudges[draw.integers(len(nudges))]
        steered = direction.steered(replace(steering, nudges=tuple(nudges)))
        after = used.perform(piece, steered)
        if count % checks_every == 0:
            assert everything(after) == everything(
                Performer(*used.networks).perform(piece, steered)
            )
