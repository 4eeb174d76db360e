"""Steering through the revisions of a file, and how a file finds its cue."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from hairpin.bridge.cues import by_name
from hairpin.bridge.cues.store import CueStore
from hairpin.bridge.documents.choices import UndoGroup
from hairpin.model.errors import UserError
from hairpin.model.files import smf
from hairpin.model.files.song import Song
from hairpin.model.music.locks import stale_spans
from hairpin.model.music.piece import Piece
from hairpin.model.music.steering import Steering
from hairpin.model.music.strip import Strip
from support.corpus import movements
from support.cues import dynamics, made_up_cue, ostinato, write_cue
from support.material import melody, needs_data, songs
from support.revisions import Version, spliced
from support.rig import Rig
from support.steering_trials import trial

CUE = made_up_cue(4, 24)
OTHER = Piece.of_lines({track.name: melody(n, 70) for n, track in enumerate(CUE.tracks)})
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


class Desk:
    """A file that is steered, and then exported again."""

    def __init__(self, path, piece=CUE):
        self.rig = Rig(opened=write_cue(path, piece) if piece else path)
        self.document = self.rig.workspace.opened

    def steered(self):
        for message in (("/mark", 16, "ppp"), ("/mark", 48, "fff"), ("/lock", 64, 80)):
            assert not self.rig.do(*message)
        self.rig.edit(lambda _: self.document.change({"mood": "sad"}, [FIRST], UndoGroup()))
        return self

    def export(self, piece):
        song = Song(
            smf.parse(write_cue(self.document.kept.path.with_name("x"), piece).read_bytes(), ""), ""
        )
        self.rig.edit(lambda _: self.document.take_up(song))

    @property
    def marks(self):
        return [mark[:2] for mark in self.rig.direction.steering.marks]

    def values(self, track_id, from_beats, to_beats):
        curve = dynamics(self.document.view().performance, track_id)
        return curve.held_at(np.arange(from_beats + 0.13, to_beats, 0.25) / 2).tolist()


@pytest.fixture
def desk(tmp_path):
    found = Desk(tmp_path / "cue.mid").steered()
    found.document.kept.path.parent.mkdir(parents=True, exist_ok=True)
    return found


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
    assert not desk.rig.direction.steering.locks and "not played" in desk.document.notice.words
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
        (figure,) = Piece.of_lines({"Celli": ostinato(48)}).tracks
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
    content = desk.rig.edit(lambda _: desk.document.exported(desk.document.music.key, ()))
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
