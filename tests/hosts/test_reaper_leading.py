"""Which curves in a DAW lead the other tracks: a ride does; a repair and Hairpin's own do not."""

from dataclasses import replace

import numpy as np
import pytest

from hairpin.model.files.song import Song
from hairpin.model.music.direction import Direction
from hairpin.model.music.notes import shifted
from support.cues import pad, write_cue
from support.material import line, piece_of_lines
from support.reaper import item, lane, played
from support.reaper_stand_in.session import Control, Track

PHRASE = line([67, 69, 71, 72, 74, 72, 71, 69, 71, 72, 69, 67, 69, 67], 0.5)  # 14 beats
TUNE = [*PHRASE, *shifted(PHRASE, 8)]
LINES = {"Violin": TUNE, "Flute": [n._replace(pitch=n.pitch + 12) for n in TUNE], "Horns": pad(8)}
BEATS = np.arange(1, 13, 0.25)


def ride(from_beats, to_beats):
    beats = np.arange(from_beats, to_beats, 0.25)
    values = np.interp(beats, (0, 4, 8, 14), (60, 118, 70, 110))
    return [Control(int(960 * x), 0, 1, int(value)) for x, value in zip(beats, values, strict=True)]


def section(studio, controls=()):
    tracks = [
        Track(name, [item(x, controls=controls * (name == "Violin"))]) for name, x in LINES.items()
    ]
    return studio(*tracks), *(track.items[0] for track in tracks)


def leaders(at):
    names = {track.guid: track.name for track in at.project.tracks}
    return [[names[key] for key in curves.follows] for curves in at.performance.tracks.values()]


def draw_over(at, take, points):
    def change(source):
        first, last = points[0].tick - 100, points[-1].tick + 100
        source.controls[:] = [x for x in source.controls if not first <= x.tick <= last] + points

    return at.edit(take, change)


@pytest.mark.parametrize("when", ["before", "before, filled", "over Hairpin's phrase"])
def test_a_ride_leads(studio, when):
    at, violin, flute, horns = section(studio, ride(0, 14) * when.startswith("before"))
    if when == "before, filled":
        at.steer(Direction().changed({"fill": 1}))
        at.settle()
    elif when != "before":
        draw_over(at, violin, ride(0, 14))
    assert leaders(at) == [[], ["Violin"], ["Violin"]] and set(ride(0, 14)) <= set(lane(violin))
    assert np.abs(played(flute, BEATS) - played(violin, BEATS)).mean() < 5
    assert np.corrcoef(played(horns, BEATS), played(violin, BEATS))[0, 1] > 0.8


def test_points_that_replace_less_than_a_phrase_move_no_other_track(studio):
    at, violin, _, _ = section(studio)
    written = draw_over(at, violin, ride(2, 8))
    assert len(at.piece.tracks[0].fixes) == 1 and leaders(at) == [[], [], []]
    assert {take for take, _ in written} <= {violin}


def test_hairpins_own_points_lead_nothing_when_they_are_read_again(studio):
    at, *takes = section(studio)
    before = [lane(take) for take in takes]
    at.restart_bridge()
    at.reaper.skipped_s += 3
    at.steer(Direction().changed({"seed": 4}, [at.project.tracks[0].guid]))
    at.settle()
    at.steer(Direction().changed({"seed": 4}, [at.project.tracks[0].guid]))
    at.settle()
    assert leaders(at) == [[], [], []] and len(at.offers) == 2
    assert [lane(take) == old for take, old in zip(takes, before, strict=True)] == [0, 1, 1]


def test_an_export_that_returns_leads_nothing_unless_a_phrase_was_ridden(hairpin, tmp_path):
    first, back, again = (tmp_path / f"{name}.mid" for name in ("first", "back", "again"))
    hairpin("render", write_cue(first, piece_of_lines(LINES)), "-o", back)
    violin, flute, horns = (piece := Song.read(back).piece).tracks
    notes = piece_of_lines(LINES).tracks

    def rendered(events):
        tracks = replace(violin, events=events), replace(flute, events=notes[1].events), horns
        said = hairpin("render", write_cue(first, replace(piece, tracks=tracks)), "-o", again)
        return "follows" in said.lower(), Song.read(again).piece.tracks[1].events

    def ridden(from_beats, to_beats):
        kept = violin.events[(violin.events[:, 0] < from_beats) | (violin.events[:, 0] > to_beats)]
        rows = np.vstack(
            (kept, [(x.tick / 960, 0xB0, 1, x.value) for x in ride(from_beats, to_beats)])
        )
        return rows[rows[:, 0].argsort(kind="stable")]

    for events in (violin.events, ridden(2, 8)):
        follows, curve = rendered(events)
        assert not follows and np.array_equal(curve, flute.events)
    follows, curve = rendered(ridden(0, 14))
    assert follows and curve[:, 3].max() > 110
