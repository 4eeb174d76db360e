"""Music for the tests: made-up lines, and real data where a copy lies beside the clone."""

import os
import random
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from hairpin.cli.demo.piece import notes_of
from hairpin.model.curves.hear.hearing import hear
from hairpin.model.files import smf
from hairpin.model.files.song import Song
from hairpin.model.files.writing import compose
from hairpin.model.music.curve import Curve
from hairpin.model.music.direction import Direction
from hairpin.model.music.notes import Note, end_of, notes_from, shifted, sounding
from hairpin.model.music.piece import Piece, Track
from hairpin.model.music.settings import Settings
from hairpin.model.music.steering import Steering
from hairpin.model.music.strip import Strip
from hairpin.model.runtime.catalog import find_model
from hairpin.model.runtime.devices import performer_on

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"
PLAIN_FONT = "/usr/share/sounds/sf2/TimGM6mb.sf2"
FIXTURES = ROOT / "tests" / "fixtures"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="the real data is not beside the clone")
# The cor anglais in the Largo of Dvořák's Ninth Symphony.
TUNE = notes_of(
    "F4:3 Ab4:1 Ab4:4 F4:3 Eb4:1 Db4:4  Eb4:3 F4:1 Ab4:3 F4:1 Eb4:6 -:2"
    " F4:3 Ab4:1 Ab4:4 F4:3 Eb4:1 Db4:4  Eb4:2 F4:2 Eb4:3 Db4:1 Db4:6 -:2"
    " Bb4:3 Db5:1 Db5:4 C5:2 Ab4:2 Bb4:4  Bb4:2 Db5:2 C5:2 Ab4:2 Bb4:6 -:2"
    " F4:3 Ab4:1 Ab4:4 Db5:3 Eb5:1 F5:4  Eb5:3 Db5:1 Eb5:2 Bb4:2 Db5:6 -:2",
    bpm=60,
)


@cache
def performer(name="default"):
    return performer_on(find_model(name), "cpu")


def engine(name="default"):
    return performer(name).engine


def rendered(notes, settings=None, marks=(), model="default"):
    """The messages that `render` would write for one track. A mark is (seconds, text)."""
    steering = Steering()
    for time_s, text in marks:
        steering = steering.marked(2 * time_s, text)
    direction = Direction(Strip(settings or Settings()), steering=steering)
    return dynamics(performer(model).perform(piece_of_lines({"": notes}), direction), "")


def dynamics(performance, track_id):
    return performance.tracks[track_id].lanes["dynamics"].messages


def notes_in(song, index=0):
    """Those of one track of its piece, in seconds."""
    return notes_from(song.piece.tracks[index].notes_s(song.piece.tempo).tolist())


def controller_in(song, number=1, channel=0, track=None):
    """The messages on that channel, in one track of the file or in all."""
    tracks = song.file.tracks if track is None else [song.file.tracks[track]]
    head = bytes((0xB0 | channel, number))
    found = [(tick, data[2]) for events in tracks for tick, data in events if data[:2] == head]
    ticks, values = np.reshape(sorted(found, key=lambda event: event[0]), (-1, 2)).T
    return Curve.of(song.piece.tempo.seconds(ticks / song.ticks_a_beat), values)


def heard_moments(notes):
    """Twenty a second, while a note sounds."""
    times_s = np.arange(notes[0].start_s + min(0.05, notes[0].length_s) / 2, end_of(notes), 0.05)
    return times_s[sounding(notes, times_s)]


def assert_well_behaved(curve, notes, low=0, high=127):
    """The promises about any stream of values, with `notes` on the curve's clock."""
    assert low <= curve.values.min() and curve.values.max() <= high
    assert curve.times_s[0] <= notes[0].start_s + 1e-6, "an entry level comes first"
    steps, times_s = np.abs(np.diff(curve.values)), curve.times_s[1:]
    assert steps.min(initial=1) > 0, "no repeats"
    assert steps[sounding(notes, times_s - 0.002) & sounding(notes, times_s)].max(initial=0) <= 8
    assert (curve.times_s[100:] - curve.times_s[:-100] >= 1).all(), "100 a second at most"


def piece_of_lines(lines):
    """A piece at 120 bpm from notes in seconds. Each key is a track's id and name."""
    tracks = (
        Track(name, name, np.reshape(sorted(notes), (-1, 4)) * (2.0, 2, 1, 1), channel=index)
        for index, (name, notes) in enumerate(lines.items())
    )
    return Piece(tuple(tracks))


def melody(seed, count=16, pace=1.0, rests=0.0):
    draw, notes, start_s, pitch = random.Random(seed), [], 0.0, 67
    for index in range(count):
        length_s = pace * (2 if index == count - 1 else draw.choice([0.25, 0.25, 0.5, 0.5, 1, 1.5]))
        pitch = min(max(pitch + draw.choice([-5, -3, -2, -1, 1, 2, 3, 4]), 57), 84)
        notes.append(Note(start_s, length_s - 0.01, pitch, 80))
        start_s += length_s + (1.0 if draw.random() < rests else 0)
    return notes


def line(pitches, length_s, velocities=None):
    velocities = velocities or [80] * len(pitches)
    pairs = enumerate(zip(pitches, velocities, strict=True))
    return [Note(index * length_s, length_s, *pair) for index, pair in pairs]


def chained(phrases, rest_s):
    notes = []
    for phrase in phrases:
        notes += shifted(phrase, end_of(notes) + rest_s if notes else 0)
    return notes


@cache
def reference_phrases(count):
    """Real ones. A test that uses them is marked `needs_data`."""
    paths = sorted(DATA.glob("reference/*/train/*.mid"))
    pieces = [Song.read(path).piece for path in random.Random(0).sample(paths, count)]
    chosen = [
        notes_from(hear(p.tracks[0], p.tempo, "auto", True)[0].notes.tolist()) for p in pieces
    ]
    return [list(shifted(notes, -notes[0].start_s)) for notes in chosen]


def songs():
    return sorted((DATA / "songs").rglob("*.mid"))


def song_part(seconds):
    """The opening of a real tune."""
    return [note for note in TUNE if note.end_s < seconds]


def write_midi(path, notes, controls=None, name="Violin", channel=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(smf.to_bytes(compose(notes, controls or {}, name=name, channel=channel)))
    return path


def note_messages(notes, channel=1):
    """(time, bytes) in order, with note-offs first at a shared time."""
    low = (channel - 1) % 16
    events = [(n.start_s, bytes((0x90 | low, n.pitch, n.velocity))) for n in notes]
    events += [(n.end_s, bytes((0x80 | low, n.pitch, 0))) for n in notes]
    return sorted(events, key=lambda event: (round(event[0], 6), event[1][0]))


def silent_fluidsynth(folder):
    """Return a PATH whose FluidSynth is the real one, with sound.raw for its audio device."""
    device = f"-a file -o audio.file.name={folder / 'sound.raw'} -o audio.file.type=raw"
    (folder / "fluidsynth").write_text(
        f'#!/bin/sh\nexec {shutil.which("fluidsynth")} {device} "$@"\n'
    )
    (folder / "fluidsynth").chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"
