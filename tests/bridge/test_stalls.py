"""A host that falls behind and then sends all that it owes at once, clock included."""

import random

import numpy as np
import pytest

from support.material import melody, note_messages
from support.rig import Rig

LAP_S, BURST_GAP_S = 6, 2e-5
TICK, TOP = b"\xf8", b"\xf2\0\0"


def tune(seed):
    return [note for note in melody(seed, 60, pace=0.3, rests=0) if note.end_s < LAP_S - 0.06]


def laps_of(lines, ticks_first=False):
    """(time, bytes) of a loop at 120 bpm, with one lap for each line."""
    ticks = [(tick / 48, TICK) for tick in range(48 * LAP_S)]
    controls = [(at / 2 + 0.1, bytes((0xB0, 58, at + 1))) for at in range(2 * LAP_S)]
    events = []
    for lap, line in enumerate(lines):
        opening = [ticks[0], (0, TOP)][:: 1 if ticks_first and lap else -1]
        whole = [*opening, *ticks[1:], *controls, *note_messages(line)]
        events += [(LAP_S * lap + t, x) for t, x in sorted(whole, key=lambda e: round(e[0], 6))]
    return events


def stalled(events, from_s, stall_s, pauses_at=0):
    """The burst may pause, after so many messages."""
    late, last_s, count = [], -1, 0
    for at_s, data in events:
        count += at_s >= from_s
        last_s = max(at_s, (from_s + stall_s) * bool(count), last_s + BURST_GAP_S)
        last_s += 0.03 * (0 < count == pauses_at)
        late.append((last_s, data))
    return late


def remembered_after(events):
    rig = Rig(model=None, step_s=0.0125)
    rig.send(0xFA)
    rig.play([], events, rest_s=1 / 48)
    assert rig.core.transport.position(rig.now) == pytest.approx(2 * LAP_S, abs=0.02)
    rig.send(0xFC)
    rig.wait(1)
    return rig.piece


def assert_holds(piece, line, within_beats):
    track, wanted = piece.track("1"), np.array(line) * (2, 2, 1, 1)
    assert track.notes[:, 2:].tolist() == wanted[:, 2:].tolist()
    assert track.notes[:, :2] == pytest.approx(wanted[:, :2], abs=within_beats)
    assert track.events[:, 0] == pytest.approx(np.arange(2 * LAP_S) + 0.2, abs=within_beats)
    assert piece.tempo.seconds(wanted[:, 0]) == pytest.approx(wanted[:, 0] / 2, abs=within_beats)


@pytest.mark.parametrize("seed", range(40))
def test_a_stall_anywhere_leaves_every_note_and_the_tempo_in_place(seed):
    draw, line = random.Random(seed), tune(seed)
    edited = [note._replace(pitch=note.pitch + draw.choice([0, 0, 1])) for note in line]
    laps = [line, line, edited][draw.choice([0, 0, 2]) :]
    top_s, stall_s = LAP_S * (len(laps) - 1), draw.choice([0.06, 0.1, 0.25, 0.35, 0.8])
    from_s = top_s + draw.choice([-draw.random() * stall_s, 0, draw.uniform(0, LAP_S - 1)])
    events = laps_of(laps, ticks_first=draw.random() < 0.3)
    pauses_at = draw.choice([0, 0, 9]) * (stall_s > 0.2)
    events = stalled(events, from_s if top_s else max(from_s, 0.2), stall_s, pauses_at)
    assert_holds(remembered_after(events), edited, 0.07)


@pytest.mark.parametrize("stall_s", [0.1, 0.5])
def test_notes_that_came_on_time_stay_where_only_the_clock_stalled(stall_s):
    line = tune(1)
    events = laps_of([line])
    ticks = stalled([event for event in events if event[1] in (TICK, TOP)], 2.02, stall_s)
    others = [event for event in events if event[1] not in (TICK, TOP)]
    assert_holds(remembered_after(ticks + others), line, 1 / 24)


def test_a_fermata_is_no_stall():
    """It is written as a sudden slow tempo, and the old one is back a beat later."""
    line, rig = tune(2), Rig(model=None, step_s=0.0125)

    def slowed_s(at_s):
        return at_s + 5 * np.clip(at_s - 2, 0, 0.5)

    rig.send(0xFA)
    rig.play([], [(slowed_s(at_s), data) for at_s, data in laps_of([line])], rest_s=1 / 48)
    rig.send(0xFC)
    rig.wait(1)
    starts_s = np.array(line)[:, 0]
    assert rig.piece.track("1").notes[:, 0] == pytest.approx(2 * starts_s, abs=0.01)
    assert rig.remembered()[:, 0] == pytest.approx(slowed_s(starts_s), abs=0.01)


@pytest.mark.parametrize("stall_s", [0.4, 0.9, 2.5])
def test_ticks_that_are_lost_keep_the_songs_place_and_double_no_note(stall_s):
    line, from_s = tune(3), LAP_S + 3
    events = [
        (at_s, data)
        for at_s, data in laps_of([line, line])
        if data != TICK or not 0 <= at_s - from_s < stall_s
    ]
    assert_holds(remembered_after(events), line, 0.01)
