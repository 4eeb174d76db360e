"""The manual's steps for each way of playing live, with only what a user has.

The first two operate every control of the panel: those under no caption, and those under one.
"""

import time

import numpy as np
import pytest

from hairpin.model.music.curve import Curve
from hairpin.model.music.notes import Note, end_of, notes_from
from hairpin.model.music.settings import Settings
from support.desk import Daw, Desk, Take
from support.live_bridge import eventually
from support.material import controller_in, heard_moments, line, note_messages

PARTS = {
    1: line([72, 74, 76, 79, 77, 76], 0.5),
    2: line([60, 62, 64], 1.0),
    3: line([48, 43], 1.5),
}
VARIATION = Settings().variation
NAMES = "Violins", "Horns", "Celli"
ENDLESS = {number: line([50 + number, 57 + number, 55 + number] * 60, 0.5) for number in PARTS}


@pytest.fixture
def desk(jack, display, tmp_path):
    desk = Desk(display, tmp_path)
    try:
        desk.sees("Nothing has arrived yet.*Hairpin In.*Hairpin Out")
        desk.sees("CPU|CUDA|MPS", caption="Model")
        yield desk
    finally:
        desk.close()


@pytest.fixture
def daw(jack, desk):
    return Daw(jack.player())


def committed(piece, number):
    """A channel's notes in a commit, and the values under them."""
    track = next(x for x in piece.tracks if x.channel + 1 == number)
    notes = notes_from(track.notes_s(piece.tempo).tolist())
    return notes, track.controller(1, piece.tempo).held_at(heard_moments(notes))


def assert_played(notes, number):
    assert [note[2:] for note in notes] == [note[2:] for note in PARTS[number]]


def assert_alike(heard, stored):
    """A busy machine moves the notes a little, and so the curve."""
    shares = np.linspace(0, 1, 50)
    heard, stored = (np.interp(shares, np.linspace(0, 1, len(x)), x) for x in (heard, stored))
    assert np.median(np.abs(heard - stored)) <= 4 and np.ptp(stored) >= 6


def test_tracks_routed_through_the_virtual_ports(desk, daw):
    desk.from_menu("Untitled", "New…")
    desk.type("Theme")
    desk.sees("Theme", kind="button")
    desk.sees("No clock")
    first = daw.play(PARTS)
    desk.sees(rf"●  LIVE   {daw.last(1)}$")
    for number, name in enumerate(NAMES, 1):
        desk.name_channel(number, name)
    desk.channel("Horns")
    desk.sees(".*[Hh]orn", kind="label", caption="Instrument")
    second = daw.play(PARTS, midway=lambda: (desk.sees("Clock 1[12]"), desk.sees("●  FROM MEM")))

    desk.channel("All")
    piece = desk.commit().piece
    assert [track.name for track in piece.tracks] == [*NAMES]
    for number in PARTS:
        notes, values = committed(piece, number)
        for played in (first.notes(number), second.notes(number), notes):
            assert_played(played, number)
        assert_alike(second.values(number), values)
        assert np.ptp(first.values(number)) >= 6
    desk.channel("Celli")
    curve_only = desk.commit("⠿ Curve")
    assert not curve_only.piece.tracks and not len(controller_in(curve_only, 1, 0))
    assert controller_in(curve_only, 1, 2).held_at(heard_moments(notes)).tolist() == values.tolist()

    desk.from_menu("Passes", ".*3 channels · 11 notes")
    desk.from_menu("One pass", "The latest")
    desk.click("More")
    desk.click("Less")
    for side in ("In", "Out"):
        desk.from_menu(f"{side}$", f"Hairpin {side}")
    daw.player.send(0xB2, 1, 30)
    desk.click("Level set by CC 1 = 30")
    desk.sees_no("Level set")
    daw.player.send(0x92, 40, 80)
    daw.player.hears(b"\x92\x28\x50")
    desk.click("Panic")
    daw.player.hears(b"\x82\x28\x00")
    desk.from_menu("⋯", "Remove this channel")
    desk.sees_no("Celli|Channel 3")
    desk.click("Score")
    desk.until(lambda: any(x.title != "Hairpin" for x in desk.look()), "the score")
    desk.xdotool("windowraise", desk.sees("Panic").window)
    desk.click("⋯", title="Hairpin")
    assert not [x for x in desk.untouched() if not x[0]]
    desk.family()
    desk.click("Quit", "item")
    eventually(lambda: not desk.family())


def test_mood_and_range_set_in_the_panel(desk, daw):
    first = daw.play(PARTS)
    desk.name_channel(2, "Horns")
    desk.channel("Horns")
    desk.choose("Mood", "Sad")
    desk.channel("Channel 3")
    desk.choose("Mood", "Tense")
    desk.slide("Range", 0, 0.6, r"7\d to 127")
    desk.slide("Range", 1, 0.9, r"7\d to 11\d")
    desk.channel("Channel 1")
    desk.sees("Neutral", caption="Mood")
    desk.sees("no limits", caption="Range")
    second = daw.play(PARTS)
    changes = [second.values(x).mean() - first.values(x).mean() for x in (1, 2)]
    assert abs(changes[0]) <= 8 and changes[1] < changes[0] - 6
    assert second.values(3).min() >= 70 and second.values(3).max() < 120
    desk.channel("All")
    desk.sees("mixed", caption="Mood")
    piece = desk.commit().piece
    for number in PARTS:
        assert_alike(second.values(number), committed(piece, number)[1])

    desk.channel("Horns")
    desk.switch("Write", True)
    with daw.playing(ENDLESS):
        time.sleep(1.5)
        desk.slide("Range", 0, 0.85, r"1\d\d to 127")
        desk.until(lambda: daw.last(2) >= 100)
        time.sleep(1)
    desk.switch("Write", False)
    desk.sees("no limits", caption="Range")
    values = committed(desk.commit().piece, 2)[1]
    assert values[:20].max() < 95 and values[-10:].min() >= 100

    desk.channel("Channel 3")
    desk.click("More")
    with daw.playing(ENDLESS, has_clock=False):
        desk.name_channel(3, "Celli")
        desk.switch("Auto", True, caption="Range")
        desk.slide("Level", 0.5, 0, "ppp")
        desk.until(lambda: daw.last(3) < 40 < daw.last(1))
        desk.switch("Auto", True, caption="Level")
        desk.until(lambda: daw.last(3) > 60)
        desk.choose("Library", "Spitfire Audio")
        desk.choose("Controller", "CC 2")
        desk.choose("Vibrato", "CC 21")
        desk.choose("Expression", "CC 11")
        desk.slide("Expression", 1, 0.82, r"\d+ to 10\d$")
        desk.slide("Vibrato", 0, 0.5, r"6\d to")
        desk.until(lambda: 0 < daw.last(3, 11) < 110 and min(daw.last(3, x) for x in (2, 21)) >= 60)
        assert max(daw.last(1, x) for x in (2, 11, 21)) == -1
        desk.choose("Look-ahead", "500 ms")
        desk.sees("●  LOOK-AHEAD")
        desk.switch("Sent early", False)
        desk.sees("The track sounds 500 ms late")
        desk.switch("Bypass", True)
        desk.sees("●  BYPASSED")
    chosen = {"Instrument": "Cello", "Role": "Bass", "My own curve": "Fill", "Guide cc": "Off"}
    for caption, text in (chosen | {"Model": "Paper"}).items():
        desk.choose(caption, text)
    for caption, share in (
        ("Depth", 0.5),
        ("Together", 1),
        ("Velocity", 1),
        ("Variation", VARIATION),
    ):
        desk.slide(caption, share, 0, "0%")
    desk.click("New take")
    desk.sees(".*take 1", caption="Variation")
    for text in ("Imitate", "Shorts"):
        desk.switch(text, True)
    assert not [x for x in desk.untouched() if x[0]]
    desk.channel("Channel 1")
    assert not any(desk.all(text, caption=caption) for caption, text in chosen.items())


def test_a_headless_osc_client(serve):
    patch = serve(is_installed=True)

    def play():
        patch.clear()
        patch.send("/position", 0)
        patch.send("/play")
        began = time.perf_counter()
        events = [(*x, number) for number, part in PARTS.items() for x in note_messages(part)]
        for time_s, (_, pitch, velocity), number in sorted(events, key=lambda event: event[0]):
            patch.listen(began + time_s - time.perf_counter())
            patch.send("/note", pitch, velocity, number)
        patch.listen(0.3)
        patch.send("/stop")
        patch.listen(1)
        return Take.of_osc(patch.heard)

    for number, name in enumerate(NAMES, 1):
        patch.send("/name", name, number)
    for message in (("/mood", "sad", 2), ("/min", 80, 3), ("/max", 120, 3), ("/tempo", 120)):
        patch.send(*message)
    patch.wait_for("/state", "max", 120, 3)
    first, second = play(), play()
    for take in (first, second):
        assert take.values(2).mean() < take.values(1).mean() - 6
        assert take.values(3).min() >= 80 and take.values(3).max() <= 120
    for number in PARTS:
        patch.clear()
        patch.send("/pass", number)
        patch.wait_for("/pass/done", number)
        rows, points = (
            np.concatenate([x[1:] for x in patch.all(f"/pass/{name}")])
            for name in ("notes", "curve")
        )
        notes = [Note(at / 2, length / 2, *rest) for at, length, *rest in rows.reshape(-1, 4)]
        for played in (first.notes(number), second.notes(number), notes):
            assert_played(played, number)
        curve = Curve.of(points[::2] / 2, points[1::2])
        assert_alike(second.values(number), curve.held_at(heard_moments(notes)))
        assert end_of(notes) == pytest.approx(3, abs=0.25)
    assert not patch.all("/error")
    patch.send("/quit")
    assert patch.process.wait(30) == 0
