"""Steering through the revisions of a file, and how a file finds its cue."""

import json
import os
import random
import shutil
import time
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from hairpin.bridge.service.cues import by_name, format
from hairpin.bridge.service.cues.store import CueStore
from hairpin.bridge.service.documents.choices import UndoGroup
from hairpin.model.errors import UserError
from hairpin.model.files import smf
from hairpin.model.files.song import Song
from hairpin.model.files.writing import Excerpt
from hairpin.model.music import edits
from hairpin.model.music.direction import Direction
from hairpin.model.music.locks import stale_spans
from hairpin.model.music.piece import Piece
from hairpin.model.music.steering import Mark, Steering
from hairpin.model.music.strip import Strip
from support import going_back
from support.corpus import movements
from support.cues import dynamics, made_up_cue, ostinato, write_cue
from support.material import FIXTURES, melody, needs_data, piece_of_lines, songs
from support.revisions import Version, spliced
from support.rig import Rig
from support.steering_trials import trial

CUE = made_up_cue(4, 24)
OTHER = piece_of_lines({track.name: melody(n, 70) for n, track in enumerate(CUE.tracks)})
FIRST, SECOND = (f"{track.name}/1/1" for track in CUE.tracks[:2])


def assert_steering_survives(pieces, trials):
    counts = Counter()
    for seed in range(trials):
        draw = random.Random(seed)
        counts += trial(*draw.sample(pieces, 2), draw)
    assert counts["kept"] >= 0.99 * counts["steered"] > 500
    assert counts["exact"] == counts["played"] >= 0.98 * counts["locked notes"] > 500
    assert not counts["over other notes"]


def test_steering_stays_on_its_notes_through_random_revisions_of_movements():
    assert_steering_survives([piece for piece, _ in movements()], 30)


@needs_data
def test_steering_stays_on_its_notes_through_random_revisions_of_songs():
    assert_steering_survives([Song.read(path).piece for path in songs()[:16:2]], 24)


def assert_going_back_loses_nothing(path, pieces, seeds):
    checked = 0
    for draw in map(random.Random, seeds):
        checked += going_back.trial(path / f"{draw.random()}.mid", *draw.sample(pieces, 2), draw)
        for cue in CueStore().piece_cue_paths():
            cue.unlink()
    assert checked > 30 * len(seeds)


def test_any_earlier_version_of_a_movement_has_the_steering_that_it_had(tmp_path):
    assert_going_back_loses_nothing(tmp_path, [piece for piece, _ in movements()], range(8))


@needs_data
def test_any_earlier_version_of_a_song_has_the_steering_that_it_had(tmp_path):
    pieces = [Song.read(path).piece for path in songs()[1:9:2]]
    assert_going_back_loses_nothing(tmp_path, pieces, range(8, 16))


class Desk:
    """A file that is steered, and then exported again."""

    def __init__(self, path, piece=CUE, model="default"):
        self.rig = Rig(model=model, opened=write_cue(path, piece) if piece else path)
        self.document, self._exported = self.rig.workspace.opened, path.with_name("exported.mid")

    def steered(self):
        for message in (("/mark", 16, "ppp"), ("/mark", 48, "fff"), ("/lock", 64, 80)):
            assert not self.rig.do(*message)
        self.rig.edit(lambda _: self.document.change({"mood": "sad"}, [FIRST], UndoGroup()))
        return self

    def export(self, piece):
        song = Song.read(write_cue(self._exported, piece))
        self.rig.edit(lambda _: self.document.take_up(song))

    @property
    def marks(self):
        return [mark[:2] for mark in self.rig.direction.steering.marks]

    def values(self, track_id, from_beats, to_beats):
        curve = dynamics(self.document.view().performance, track_id)
        return curve.held_at(np.arange(from_beats + 0.13, to_beats, 0.25) / 2).tolist()


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "cue.mid").steered()


def test_inserted_bars_move_the_steering_and_one_undo_takes_that_back(desk):
    locked = desk.values(FIRST, 64, 80)
    desk.export(spliced(Version.of(CUE), [(0, 8), (OTHER, 16), (8, 96)]).piece)
    assert desk.marks == [(32, "ppp"), (64, "fff")] and desk.values(FIRST, 80, 96) == locked
    assert "from bar 5 to bar 9" in desk.document.notice.words
    desk.rig.do("/undo")
    assert desk.marks == [(16, "ppp"), (48, "fff")]


def test_steering_of_bars_that_were_cut_returns_with_them(desk):
    locked = desk.values(FIRST, 64, 80)
    desk.export(spliced(Version.of(CUE), [(0, 64), (80, 96)]).piece)
    assert not desk.rig.direction.steering.locks
    assert (
        "not played, as that music is gone or unclear: a lock of Flute 1 in bars 17 to 20"
        in desk.document.notice.words
    )
    desk.rig.do("/mark", 4, "f")
    desk.export(CUE)
    assert desk.values(FIRST, 64, 80) == locked and desk.marks[0] == (4, "f")


def test_a_changed_note_makes_only_its_own_span_stale_and_quantising_makes_none(desk):
    notes = CUE.tracks[0].notes.copy()
    notes[:, 0] += np.random.default_rng(0).uniform(0, 0.06, len(notes))
    notes[:, 3], row = 50, notes[:, 0].searchsorted(68)
    for changes in (False, True):
        notes[row, 2] += 3 * changes
        desk.export(
            replace(CUE, tracks=(replace(CUE.tracks[0], notes=notes.copy()), *CUE.tracks[1:]))
        )
        (lock,) = (x for x in desk.rig.direction.steering.locks if x.track == FIRST)
        spans = stale_spans(lock, desk.rig.piece.track(FIRST))
        assert len(spans) == changes
    assert spans[0] == pytest.approx((notes[row, 0], notes[row, :2].sum()), abs=0.2)


def test_tracks_are_known_by_their_notes_when_names_are_swapped_or_doubled(desk):
    first, second, *rest = CUE.tracks
    locked = [desk.values(key, 64, 80) for key in (FIRST, SECOND)]
    newcomer = replace(OTHER.tracks[0], name=first.name, channel=0)
    swapped = replace(second, name=first.name), replace(first, name=second.name)
    desk.export(replace(CUE, tracks=(newcomer, *swapped, *rest)))
    new, was_second, was_first = (track.id for track in desk.rig.piece.tracks[:3])
    assert [desk.values(key, 64, 80) for key in (was_first, was_second)] == locked
    assert new not in {lock.track for lock in desk.rig.direction.steering.locks}
    moods = [desk.rig.direction.strip(key).settings.mood for key in (new, was_second, was_first)]
    assert moods == ["auto", "auto", "sad"]


def test_a_second_version_starts_with_a_copy_and_leaves_the_first_alone(desk, tmp_path):
    desk.rig.close()
    second = Desk(tmp_path / "cue v2.mid")
    assert second.marks == [(16, "ppp"), (48, "fff")] and "'cue'" in second.document.notice.words
    second.rig.do("/mark", 0, "f")
    second.rig.close()
    assert Desk(tmp_path / "cue.mid", None).marks == [(16, "ppp"), (48, "fff")]


def test_other_music_inherits_nothing_by_its_path_or_by_a_shared_ostinato(tmp_path):
    def with_ostinato(piece):
        (figure,) = piece_of_lines({"Celli": ostinato(48)}).tracks
        return replace(piece, tracks=(*piece.tracks[:2], figure))

    Desk(tmp_path / "cue.mid", with_ostinato(CUE)).steered().rig.close()
    elsewhere = Desk(tmp_path / "other.mid", with_ostinato(OTHER))
    assert elsewhere.rig.direction.steering == Steering()
    elsewhere.rig.close()
    here = Desk(tmp_path / "cue.mid", with_ostinato(OTHER))
    assert here.rig.direction.steering == Steering() and "other music" in here.document.notice.words
    assert here.rig.direction.strip(FIRST).settings.mood == "sad"
    here.rig.close()
    assert Desk(tmp_path / "old.mid", with_ostinato(CUE)).marks == [(16, "ppp"), (48, "fff")]


def test_hairpins_own_curves_are_known_when_they_come_back_and_an_edit_is_the_users(desk, tmp_path):
    content = desk.rig.edit(lambda _: desk.document.exported(desk.document.music.key, Excerpt()))
    desk.rig.close()
    piece = Song(smf.parse(content, ""), "").piece
    events = piece.tracks[1].events.copy()
    is_edited = (events[:, 0] > 4) & (events[:, 0] < 10)
    events[is_edited, 3] = np.linspace(10, 120, is_edited.sum()).round()
    tracks = piece.tracks[0], replace(piece.tracks[1], events=events), *piece.tracks[2:]
    back = Desk(tmp_path / "cue.mid", replace(piece, tracks=tracks))
    back.rig.do("/mark", 0, "mf")
    assert all(x.lanes and not x.reasons for x in back.document.view().performance.tracks.values())
    edited = tracks[1].controller(1, piece.tempo).held_at(np.arange(4.63, 9.5, 0.25) / 2)
    assert back.values(SECOND, 4.5, 9.5) == edited.tolist()
    assert np.mean(back.values(FIRST, 1, 12)) > 60


def test_settings_kept_by_name_reach_new_tracks_and_change_no_existing_one(desk):
    sad, tense = (Strip().changed({"mood": mood}) for mood in ("sad", "tense"))
    by_name.keep_for_names(
        {CUE.tracks[1].name: tense, "TUBA": tense, "Renamed": tense, "Oboe": sad}
    )
    tuba, renamed = replace(OTHER.tracks[0], name="Tuba"), replace(CUE.tracks[2], name="Renamed")
    desk.export(replace(CUE, tracks=(*CUE.tracks[:2], renamed, tuba)))
    moods = [desk.rig.direction.strip(x.id).settings.mood for x in desk.rig.piece.tracks]
    assert moods == ["sad", "auto", "auto", "tense"]
    for message in (("/name", "oboe", 1), ("/mood", "happy", 2), ("/name", "Oboe", 2)):
        desk.rig.do(*message)
    live = desk.rig.live.choices.played
    assert [live.strip(key).settings.mood for key in "12"] == ["sad", "happy"]


def test_damaged_settings_by_name_are_reported_and_never_written_over(tmp_path):
    by_name.keep_for_names({"Oboe": Strip().changed({"mood": "sad"})})
    (path := by_name._path()).write_text(damaged := path.read_text()[:-9])
    desk = Desk(tmp_path / "cue.mid")
    assert any("track-settings.json cannot be read" in text for text in desk.rig.warnings)
    with pytest.raises(UserError, match="cannot be read"):
        desk.document.keep_for_names(None)
    assert path.read_text() == damaged


def test_a_like_cue_of_a_later_release_does_not_stop_a_file_from_opening(desk, tmp_path):
    desk.rig.close()
    (path,) = CueStore().piece_cue_paths()
    path.write_text(path.read_text().replace('"version": 4', '"version": 99'))
    assert Desk(tmp_path / "cue v2.mid").marks == []


def retouched(piece):
    """The piece with one velocity changed, so that it is no version that was ever seen."""
    notes = piece.tracks[-1].notes.copy()
    notes[0, 3] += 1
    return replace(piece, tracks=(*piece.tracks[:-1], replace(piece.tracks[-1], notes=notes)))


def twins(kind):
    a, b, c, d = (replace(x, name="Horn" * (kind != "unnamed")) for x in OTHER.tracks)
    if kind == "regions":
        a, b, c = (a.between(at, at + 24) for at in (0, 24, 48))
    return Piece((a, b, c, replace(d, name="Cello")))


@pytest.mark.parametrize("back", [lambda piece: piece, retouched])
@pytest.mark.parametrize("kind", ["twins", "unnamed", "regions"])
def test_a_muted_track_returns_with_its_steering_and_lends_it_to_no_other(tmp_path, kind, back):
    desk = Desk(tmp_path / "cue.mid", piece := twins(kind))
    first = desk.rig.piece.tracks[0].id
    for edit in (
        lambda _: desk.document.change({"mood": "sad"}, [first], UndoGroup()),
        lambda _: desk.document.steer("song", lambda x: x.marked(4, "ff", first), UndoGroup()),
        lambda _: desk.document.lock("song", (8, 16), [first], UndoGroup()),
    ):
        desk.rig.edit(edit)
    before = desk.rig.direction
    desk.export(replace(piece, tracks=piece.tracks[1:]))
    assert desk.rig.direction == Direction() and "the marking 'ff' of" in desk.document.notice.words
    desk.rig.close()
    by_name.keep_for_names({"Horn": Strip().changed({"mood": "tense"})})
    assert Desk(tmp_path / "cue.mid", back(piece)).rig.direction == before


LONG = made_up_cue(4, 132)


@pytest.mark.parametrize("back", [lambda piece: piece, retouched])
def test_fifteen_passages_that_are_cut_one_by_one_all_return(tmp_path, back):
    desk = Desk(tmp_path / "cue.mid", LONG, None)
    for at in range(16, 496, 32):
        for message in (
            ("/mark", at, "p cresc."),
            ("/mark", at + 4, "ff"),
            ("/reroll", at, at + 8),
        ):
            desk.rig.do(*message)
    before, version = desk.rig.direction, Version.of(LONG)
    for at in range(16, 376, 24):
        version = spliced(version, [(0, at), (at + 8, 528)])
        desk.export(version.piece)
    assert desk.rig.direction.steering == Steering(), "and no mark is invented in their place"
    desk.export(back(LONG))
    assert desk.rig.direction == before


def test_bars_that_were_cut_bring_their_steering_to_another_place(desk):
    locked = desk.values(FIRST, 64, 80)
    desk.export(spliced(Version.of(CUE), [(0, 64), (80, 96)]).piece)
    desk.export(spliced(Version.of(CUE), [(0, 32), (64, 80), (32, 64), (80, 96)]).piece)
    assert desk.values(FIRST, 32, 48) == locked and desk.marks == [(16, "ppp"), (64, "fff")]


def test_deleting_moving_and_unlocking_hold_in_every_version_and_a_copy_is_steered_apart(desk):
    def edit(change):
        desk.rig.edit(lambda _: desk.document.steer("song", change, UndoGroup()))

    locked, twice = desk.values(FIRST, 64, 72), spliced(Version.of(CUE), [(0, 56), (8, 96)]).piece
    desk.export(twice)
    assert desk.marks == [(16, "ppp"), (48, "fff"), (64, "ppp"), (96, "fff")]
    edit(lambda now: edits.without_mark(now, Mark(16, "ppp")))
    assert desk.marks == [(48, "fff"), (64, "ppp"), (96, "fff")]
    edit(lambda now: edits.without_mark(now, Mark(64, "ppp")))
    for at in (48, 96):
        edit(lambda now, at=at: edits.with_mark_moved(now, Mark(at, "fff"), Mark(at + 2, "fff")))
    desk.rig.do("/unlock", 120, 128)
    desk.export(CUE)
    assert desk.marks == [(50, "fff")] and desk.values(FIRST, 64, 72) == locked
    assert {(x.from_beats, x.to_beats) for x in desk.rig.direction.steering.locks} == {(64, 72)}
    locks = [x.item for x in desk.document.choices.annotations.made if not isinstance(x.item, Mark)]
    assert {(x.from_beats, x.to_beats) for x in locks} == {(64, 80)}, (
        "each is stored as it was made"
    )


def test_a_lock_follows_its_own_tracks_notes_and_comes_back_with_them(desk):
    before, locked = desk.rig.direction, desk.values(SECOND, 64, 80)
    first, second, *rest = CUE.tracks
    desk.export(replace(CUE, tracks=(first, second.between(0, 96, 8), *rest)))
    assert desk.values(SECOND, 72, 88) == locked and desk.marks == [(16, "ppp"), (48, "fff")]
    desk.export(CUE)
    assert desk.rig.direction == before


def test_stems_and_sections_that_are_exported_over_the_file_are_no_other_music(desk):
    before = desk.rig.direction
    for track in CUE.tracks[:2]:
        desk.export(replace(CUE, tracks=(track,)))
    for section in ((0, 48), (48, 96)):
        desk.export(spliced(Version.of(CUE), [section]).piece)
    desk.export(retouched(CUE))
    assert desk.rig.direction == before


def test_only_steering_that_is_really_left_out_is_said_to_be(desk):
    for message in (("/lock", 88, 1e9), ("/reroll", 40, 200), ("/mark", 120, "p")):
        desk.rig.do(*message)
    desk.export(spliced(Version.of(CUE), [(0, 24), (OTHER, 16), (32, 96)]).piece)
    assert desk.document.notice.words == "Steering moved with its notes from bar 11 to bar 13."
    assert desk.marks == [(16, "ppp"), (56, "fff"), (128, "p")]


def test_a_cue_does_not_grow_as_versions_alternate_or_a_annotation_is_made_anew(tmp_path):
    desk, sizes = Desk(tmp_path / "cue.mid", CUE, None), []
    versions = CUE, spliced(Version.of(CUE), [(0, 16), (32, 96)]).piece
    desk.rig.do("/mark", 20, "ff")
    for number in range(20):
        desk.export(versions[number % 2])
        desk.rig.do("/mark", 40, "pf"[number % 2])
        desk.rig.do("/mark", 40, "")
        sizes.append(len(format.encoded(desk.document.kept.cue)))
    assert max(sizes[-2:]) <= max(sizes[2:4]) + 9


@pytest.mark.parametrize("is_exported_again", [False, True])
def test_an_upgraded_file_that_is_read_differently_keeps_its_curves_until_an_edit(
    tmp_path, is_exported_again
):
    path = shutil.copy(FIXTURES / "version-2/file.mid", tmp_path / "cue.mid")
    stored = json.loads((FIXTURES / "version-2/file.cue.json").read_text())
    stored["piece"]["tracks"][0] |= {"patch": "as 0.2.0 read it", "name": "Fl"}
    (cue := CueStore()._file_path(path)).parent.mkdir(parents=True)
    cue.write_text(json.dumps(stored))
    approved = format.read(cue).cue.curves["song"]
    if is_exported_again:
        os.utime(path, (time.time() + 9,) * 2)
    for _ in range(2):
        desk = Desk(path, None)
        assert bool(desk.rig.whole.performed) == (is_exported_again and not _)
        assert not desk.document.notice.words
        for key in approved.tracks if not is_exported_again else ():
            found = dynamics(desk.document.view().performance, key)
            assert np.array_equal(found.values, dynamics(approved, key).values)
        desk.rig.close()
    desk = Desk(path, None)
    desk.rig.do("/mark", 0, "ff")
    assert desk.rig.whole.performed
