"""A drag redoes only what it changed, and ends where a fresh start would."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from hairpin.model.curves.locking import locks_of
from hairpin.model.curves.performer import Performer
from hairpin.model.music.controllers import CONTROL
from hairpin.model.music.curve import Curve, SplicedCurve
from hairpin.model.music.direction import Direction
from hairpin.model.music.edits import swell
from hairpin.model.music.steering import Steering
from hairpin.model.runtime.curve_messages import CurveConnection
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


def looped_back():
    """A connection that receives what it sends, and the bytes of each message."""
    sent = []
    wire = SimpleNamespace(send_bytes=lambda x: sent.append(bytes(x)), recv_bytes=lambda: sent[-1])
    return CurveConnection(wire), sent


def test_each_move_of_a_drag_sends_only_the_phrases_under_it():
    piece = piece_of_lines({x: melody(n, 400, rests=0.3) for n, x in enumerate(NAMES)})
    used, (connection, sent) = Performer(*performer().networks), looped_back()
    for levels in (0, 1, 2):
        steering = Steering(nudges=(swell((40, 48), (44, 44), levels, None),) * bool(levels))
        made = used.perform(piece, Direction(steering=steering))
        for message in (made.tracks, "no curves"):
            connection.send(message)
            received = connection.recv()
            assert message == received or everything(replace(made, tracks=received)) == everything(
                made
            )
    assert max(map(len, sent[2:])) < len(sent[0]) / 3


@pytest.mark.parametrize("seed", range(5))
def test_a_spliced_curve_reads_as_the_plain_one(seed):
    draw = np.random.default_rng(seed)
    spliced = plain = Curve.of(np.arange(100), draw.integers(128, size=100))
    for from_s, to_s in draw.choice([(10, 30), (20, 60), (-5, 15)], 12).tolist():
        times_s = np.sort(draw.uniform(from_s, to_s, draw.choice([0, 20])))
        new = Curve.of(times_s, draw.integers(128, size=len(times_s)))
        spliced = SplicedCurve(spliced, (from_s, to_s), new)
        plain = Curve.joined([plain[plain.times_s < from_s], new, plain[plain.times_s >= to_s]])
        for span_s in np.sort(draw.uniform(from_s - 2, to_s + 2, (8, 2))):
            assert points(spliced.around(*span_s)) == points(plain.around(*span_s))
        assert spliced and points(spliced) == points(plain)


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
    nudges, (connection, _) = [], looped_back()
    for count in range(1, 9):
        start, whose = draw.uniform(-5, 60), (None, None, *NAMES)[draw.integers(5)]
        end = start + draw.uniform(1, 15)
        nudges.append(swell((start, end), [(start + end) / 2] * 2, draw.uniform(-4, 4), whose))
        if draw.random() < 0.4:
            del nudges[draw.integers(len(nudges))]
        steered = direction.steered(replace(steering, nudges=tuple(nudges)))
        connection.send(used.perform(piece, steered))
        after = connection.recv()
        if count % checks_every == 0:
            assert everything(after) == everything(
                Performer(*used.networks).perform(piece, steered)
            )
