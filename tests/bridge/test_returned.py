"""Exports that come back from the DAW: whose points they hold, and which velocities were played."""

import io
import random
from dataclasses import replace

import numpy as np
import pytest

from hairpin.bridge.service.documents.choices import UndoGroup
from hairpin.model.curves.performance import Lane, Performance, TrackCurves
from hairpin.model.files import exports, smf
from hairpin.model.files.reading import read_song
from hairpin.model.files.returned import without_our_curves
from hairpin.model.files.song import Song
from hairpin.model.files.writing import Excerpt, file_of
from hairpin.model.folders import data_folder
from hairpin.model.music.controllers import CONTROL
from hairpin.model.music.curve import Curve
from hairpin.model.music.locks import Lock
from support.cues import ostinato, write_cue
from support.material import melody, piece_of_lines
from support.rig import Rig

TUNES = piece_of_lines({"Violin": melody(1, 50, rests=0.1), "Cello": melody(2, 12, rests=0.1)})
VIOLIN = "Violin/1/1"


def as_heard(content):
    """A DAW's copy of a file, which has none of our meta events."""
    file = smf.parse(content, "")
    own = smf.meta(smf.SEQUENCER_DATA)
    tracks = [[x for x in track if not x[1].startswith(own)] for track in file.tracks]
    return Song(replace(file, tracks=tracks), "").piece


class Daw:
    """Holds a piece, takes Hairpin's exports in, and exports over the file that Hairpin follows."""

    def __init__(self, path, piece=TUNES, ticks=960):
        self.path, self.ticks, self.piece = path, ticks, piece
        self.rig = Rig(opened=write_cue(path, piece))

    @property
    def document(self):
        return self.rig.workspace.opened

    def set(self, **values):
        self.rig.edit(lambda _: self.document.change(values, None, UndoGroup()))

    def exported(self, excerpt=()):
        return self.rig.edit(lambda _: self.document.exported("song", Excerpt(*excerpt)))

    def take_in(self):
        self.piece = as_heard(self.exported())
        for index, track in enumerate(self.piece.tracks):
            events = track.events.copy()
            events[:, 0] = np.rint(events[:, 0] * self.ticks) / self.ticks
            self.change(index, events=events)

    def change(self, index=0, **fields):
        tracks = list(self.piece.tracks)
        tracks[index] = replace(tracks[index], **fields)
        self.piece = replace(self.piece, tracks=tuple(tracks))

    def send(self, content=None):
        self.path.write_bytes(content or smf.to_bytes(file_of(self.piece, Performance())))
        song = read_song(self.path)
        song.piece = without_our_curves(song.piece)
        self.rig.edit(lambda _: self.document.take_up(song))

    def draw(self, rows, cleared=None, controller=1):
        """As a hand does: the points in the `cleared` span go."""
        events, (first, last) = self.piece.tracks[0].events, cleared or (-1, -1)
        is_kept = (events[:, 2] != controller) | (events[:, 0] < first) | (events[:, 0] > last)
        new = [(round(at * self.ticks) / self.ticks, CONTROL, controller, x) for at, x in rows]
        events = np.vstack((events[is_kept], *new))
        self.change(events=events[events[:, 0].argsort(kind="stable")])

    def insert_bar(self, at):
        for index, track in enumerate(self.piece.tracks):
            notes, events = (
                x + np.outer(x[:, 0] >= at, (4, 0, 0, 0)) for x in (track.notes, track.events)
            )
            self.change(index, notes=notes, events=events)

    def heard(self, first, last, controller=1):
        curve = self.piece.tracks[0].controller(controller, self.piece.tempo)
        return curve.held_at(
            self.piece.tempo.seconds(np.linspace(first, last, 41)[1:-1] + 0.0013 * (last - first))
        ).tolist()


def gesture(kind, first, dice):
    """The points, the span that they clear, and the span in which the user's values are heard."""
    low, high, span = dice.randrange(5, 40), dice.randrange(95, 127), (first, first + 4)
    ramp = [(first + n / 16, round(low + (high - low) * n / 32)) for n in range(33)]
    rows = {
        "flat": [(first + n / 8, high) for n in range(33)],
        "held": [(first, high)],
        "steps": [(first, low), (first + 2, high)],
        "ramp and hold": ramp,
        "ramp": [(2 * at - first, value) for at, value in ramp],
        "ride": [(first + n / 12, round(70 + 45 * np.sin(n / 7))) for n in range(49)],
        "erased": [],
        "point": [(first, 3)],
    }[kind]
    return (rows, None, (first, first + 0.001)) if kind == "point" else (rows, span, span)


KINDS = "flat", "held", "steps", "ramp and hold", "ramp", "ride", "erased", "point"


def round_trips(path, seed, count=8):
    """Returns how many times a stretch of the user's was checked."""
    dice, stretches, checked = random.Random(seed), [], 0
    daw = Daw(path, ticks=dice.choice((96, 480, 960)))
    daw.take_in()
    for trip in range(count):
        track = daw.piece.tracks[0]
        first = float(dice.choice(track.notes[track.notes[:, 0] < track.end_beats - 8, 0])) + 0.25
        is_free = all(b + 2 < first or a > first + 6 for a, b, _ in stretches)
        action = (
            KINDS[seed % len(KINDS)] if not trip else dice.choice([*KINDS, "note", "bar", "", ""])
        )
        if action in KINDS and is_free:
            rows, cleared, span = gesture(action, first := round(first * 4) / 4, dice)
            daw.draw(rows, cleared)
            stretches.append((*span, daw.heard(*span)))
        elif action == "note":
            notes = track.notes.copy()
            notes[dice.randrange(len(notes)), 2] += 2
            daw.change(notes=notes)
        elif action == "bar" and is_free:
            daw.insert_bar(first - 0.3)
            stretches = [(a + 4 * (a > first), b + 4 * (a > first), x) for a, b, x in stretches]
        daw.send()
        daw.set(seed=dice.randrange(99), variation=1, mood=dice.choice(("sad", "tense", "happy")))
        fixes = daw.rig.piece.tracks[0].fixes
        for fix in fixes:  # the rest is still Hairpin's to draw
            is_near = [any(a - 4 < at < b + 4 for a, b, _ in stretches) for at, _ in fix.points]
            assert len(fix.points) < 8 or all(is_near)
        # A few points that were moved alone cannot be known again.
        assert all(len(fix.points) < 8 for fix in daw.rig.piece.tracks[1].fixes)
        if dice.random() < 0.8:
            daw.take_in()
        for start, end, values in stretches:
            notes = daw.piece.tracks[0].notes
            beats = np.linspace(start, end, 41)[1:-1, None]
            sounds = ((beats >= notes[:, 0]) & (beats < notes[:, :2].sum(axis=1))).any(axis=1)
            assert (
                np.array(daw.heard(start, end))[sounds].tolist()
                == np.array(values)[sounds].tolist()
            ), action
            checked += 1
    daw.rig.close()
    return checked


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_the_curve_under_each_stretch_that_the_user_drew_survives_round_trips(tmp_path, seed):
    assert round_trips(tmp_path / "cue.mid", seed) >= 8


@pytest.fixture
def daw(tmp_path):
    found = Daw(tmp_path / "cue.mid")
    found.take_in()
    return found


def test_a_fix_does_not_grow_and_goes_when_the_user_undoes_it(daw):
    untouched, spans = daw.piece, []
    daw.draw([(20, 9)], (20, 24))
    for seed in range(4):
        daw.send()
        spans.append([(x.points[0][0], x.points[-1][0]) for x in daw.rig.piece.tracks[0].fixes])
        daw.set(seed=seed, variation=1)
        daw.take_in()
    assert len(spans[0]) == 1 and np.ptp(spans, axis=0).max() < 0.01
    daw.piece = untouched
    daw.send()
    assert not daw.rig.piece.tracks[0].fixes


def test_points_that_are_erased_around_an_inserted_bar_leave_a_flat_line(daw):
    daw.draw([], (20, 26))
    daw.insert_bar(23.5)
    flat = daw.heard(20, 23)
    daw.send()
    daw.take_in()
    assert daw.heard(20, 23) == flat


def test_a_selection_that_is_pasted_over_an_earlier_export_is_all_hairpins(daw):
    daw.set(mood="tense")
    part = as_heard(daw.exported(([VIOLIN], True, (16, 32))))
    rows = exports.controller_messages(part.tracks[0], 1)
    daw.draw(rows.tolist(), (rows[0, 0], 32))
    daw.send()
    assert not any(len(x.controller(1, TUNES.tempo)) or x.fixes for x in daw.rig.piece.tracks)


def made_up(seed):
    values = (64 + np.random.default_rng(seed).integers(-2, 3, 600).cumsum()).clip(0, 127)
    lane = Lane((1,), Curve.of(np.arange(600) / 20, values))
    return Performance({"Violin": TrackCurves(lanes={"dynamics": lane})})


def comes_back_known(performance):
    piece = without_our_curves(as_heard(smf.to_bytes(file_of(TUNES, performance))))
    return not len(piece.tracks[0].events) and not piece.tracks[0].fixes


def test_each_of_the_last_300_exports_is_known_and_one_in_use_is_the_last_to_go():
    for seed in range(300):
        exports.record_export(TUNES, made_up(seed))
    assert comes_back_known(made_up(0))
    exports.record_export(TUNES, made_up(300))
    assert comes_back_known(made_up(0)) and not comes_back_known(made_up(1))


def test_a_record_has_a_version_and_a_later_or_damaged_one_leaves_the_curve_to_the_user():
    exports.record_export(TUNES, made_up(0))
    (path,) = (data_folder() / "exports").iterdir()
    whole, arrays = path.read_bytes(), dict(np.load(path))
    assert arrays["version"] == 2 and comes_back_known(made_up(0))
    np.savez(later := io.BytesIO(), **arrays | {"version": 3})
    dice = random.Random(0)
    for content in (later.getvalue(), b"", whole[: len(whole) // 2]):
        path.write_bytes(content)
        assert not comes_back_known(made_up(0))
    for at in dice.sample(range(len(whole)), 150):
        path.write_bytes(whole[:at] + dice.randbytes(1) + whole[at + 1 :])
        comes_back_known(made_up(0))


def test_an_edit_in_the_daw_wins_over_an_older_lock_in_its_lane_and_the_view_says_so(tmp_path):
    daw = Daw(tmp_path / "cue.mid")
    daw.set(expression="11")
    daw.rig.do("/lock", 8, 40)
    daw.take_in()
    locked, untouched = [daw.heard(8, 18), daw.heard(26, 40), daw.heard(8, 40, 11)], daw.piece
    middle = daw.heard(20, 24)
    daw.draw([(20, 9)], (20, 24))
    daw.send()
    words = daw.document.view().notice.words
    assert "edit in the DAW plays in place of a lock of Violin in bars 5 to" in words
    for _ in range(2):
        daw.set(mood="tense", seed=_)
        daw.take_in()
        assert daw.heard(20, 24) == [9] * 39
        assert [daw.heard(8, 18), daw.heard(26, 40), daw.heard(8, 40, 11)] == locked
        daw.send()
    daw.piece = untouched
    daw.send()
    daw.take_in()
    assert daw.heard(20, 24) == middle


def test_a_later_pencil_stroke_wins_over_an_edit_in_the_daw(daw):
    daw.draw([(20, 9)], (20, 28))
    daw.send()
    stroke = Lock(VIOLIN, 22, 24, {"dynamics": np.array([[22.0, 99]])}, is_own=True)
    daw.rig.edit(lambda _: daw.document.steer("song", lambda x: x.with_stroke(stroke), UndoGroup()))
    for _ in range(3):
        daw.take_in()
        assert (daw.heard(20, 21.9), daw.heard(22, 24), daw.heard(24.1, 28)) == (
            [9] * 39,
            [99] * 39,
            [9] * 39,
        )
        daw.send()
        assert not daw.document.notice.words


def with_shorts(path):
    dice = random.Random(0)
    lines = {"Violin": melody(6, 40), "Celli spiccato": ostinato(20, -1), "Harp": melody(7, 40)}
    lines["Timpani"] = melody(8, 40)[3::15]
    played = {k: [n._replace(velocity=dice.randint(55, 95)) for n in x] for k, x in lines.items()}
    daw = Daw(path, piece_of_lines(played))
    daw.set(shorts=1)
    daw.rig.do("/mark", 0, "pp")
    daw.rig.do("/mark", 20, "ff")
    return daw


def velocities(piece):
    return [track.notes[:, 3].tolist() for track in piece.tracks]


@pytest.mark.parametrize("keeps_meta", [True, False])
@pytest.mark.parametrize("edit", ["", "add", "replace", "transpose", "insert", "nudge", "velocity"])
def test_played_velocities_survive_round_trips_with_shorts(tmp_path, edit, keeps_meta):
    daw = with_shorts(tmp_path / "cue.mid")
    played = daw.rig.piece

    def edited(piece):
        tracks = []
        for track in piece.tracks:
            notes, added = track.notes.copy(), [(9.9, 0.1, 50, 33)]
            if edit in ("add", "replace"):
                notes = np.vstack((notes[edit == "replace" :], added))
            notes[:, 2] += 3 * (edit == "transpose")
            notes[:, 0] += 8 * (notes[:, 0] >= 16) * (edit == "insert")
            notes[1::2, 0] += 0.05 * (edit == "nudge")
            notes[1, 3] = 7 if edit == "velocity" else notes[1, 3]
            tracks.append(replace(track, notes=notes[notes[:, 0].argsort(kind="stable")]))
        return replace(piece, tracks=tuple(tracks))

    for trip in range(3):
        content = daw.exported()
        daw.piece = as_heard(content)
        assert velocities(daw.piece)[1:] != velocities(played)[1:]
        if not trip:
            daw.piece, played = edited(daw.piece), edited(played)
        file = file_of(daw.piece, Performance())
        if keeps_meta:  # as on another computer, which has no record of the export
            for path in (data_folder() / "exports").iterdir():
                path.unlink()
            daw.set(replace=1)
            for track, old in zip(file.tracks, smf.parse(content, "").tracks, strict=True):
                track[:0] = [x for x in old if x[1].startswith(smf.meta(smf.SEQUENCER_DATA))]
        daw.send(smf.to_bytes(file))
        assert velocities(daw.rig.piece) == velocities(played)
    daw.set(shorts=0)
    assert velocities(as_heard(daw.exported())) == velocities(played)
    assert b"Hairpin velocities" not in daw.exported()


def test_a_selection_and_a_commit_with_shorts_come_back_as_played(tmp_path):
    daw = with_shorts(tmp_path / "cue.mid")
    harp = daw.rig.piece.tracks[2]
    back = as_heard(daw.exported(([harp.id], True, (8, 24))))
    inside = harp.notes[(harp.notes[:, :2].sum(axis=1) > 8) & (harp.notes[:, 0] < 24), 3].tolist()
    assert velocities(back) != [inside] == velocities(without_our_curves(back))

    rig, notes = Rig(step_s=0.02, shorts=1), ostinato(4)
    rig.do("/mark", 0, "pp")
    rig.play_in_song(notes)
    rig.play(notes[:12])
    back = rig.commit()
    assert velocities(back) != [[80] * 44] == velocities(without_our_curves(back))


def test_a_file_that_never_held_shorts_keeps_its_velocities(tmp_path):
    daw = with_shorts(tmp_path / "cue.mid")
    for level in ("mp", "mf", "f"):
        daw.rig.do("/mark", 0, level)
        daw.exported()
    dice = np.random.default_rng(0)
    for _ in range(10):
        for index, track in enumerate(daw.piece.tracks):
            daw.change(
                index,
                notes=np.column_stack(
                    (track.notes[:, :3], dice.integers(55, 95, len(track.notes)))
                ),
            )
        assert without_our_curves(daw.piece) is daw.piece
