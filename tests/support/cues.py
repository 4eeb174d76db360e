"""Whole cues, and MIDI files as DAWs and notation programs write them."""

from pathlib import Path

import numpy as np

from hairpin.cli.demo import piece as ode
from hairpin.model.curves.performance import Performance
from hairpin.model.files import smf
from hairpin.model.files.song import Song
from hairpin.model.files.writing import TICKS_A_BEAT, compose, file_of
from hairpin.model.music.direction import Direction
from hairpin.model.music.notes import Note, shifted
from hairpin.model.music.piece import Marker, Piece, Track
from hairpin.model.music.steering import Steering

from .material import dynamics, heard_moments, line, melody, performer, piece_of_lines

TICKS_A_SECOND = 2 * TICKS_A_BEAT
ODE = ode.parts()
_CHORDS = [(57, 60, 64), (53, 57, 60), (55, 59, 62), (52, 55, 59)]


def pad(bars, octaves=0, bar_s=2.0, voices=slice(3)):
    return [
        Note(bar * bar_s, bar_s, pitch + 12 * octaves, 80)
        for bar in range(bars)
        for pitch in _CHORDS[bar % 4][voices]
    ]


def ostinato(seconds, octaves=0):
    pitches = [_CHORDS[i // 16 % 4][(0, 1, 2, 1)[i % 4]] + 12 * octaves for i in range(8 * seconds)]
    return [note._replace(length_s=0.11) for note in line(pitches, 0.125)]


def tune(seconds, seed=1, by=0):
    notes = [n for n in melody(seed, 3 * seconds, rests=0.06) if n.end_s <= seconds]
    return [note._replace(pitch=note.pitch + by) for note in notes]


def film_cue(seconds=32):
    """Five tracks: a tune over pads and a bass."""
    bars = seconds // 2
    return {
        "Oboe": tune(seconds),
        "Horns": pad(bars),
        "Violins": pad(bars, 2, voices=slice(2, 3)),
        "Violas": pad(bars, 0, voices=slice(1, 3)),
        "Basses": pad(bars, -2, voices=slice(1)),
    }


def repeated(lines, times, every_s):
    return {
        name: [note for turn in range(times) for note in shifted(notes, turn * every_s)]
        for name, notes in lines.items()
    }


def perform(lines, steering=None, piece=None, model="default", **values):
    direction = Direction(steering=steering or Steering()).changed(values)
    return performer(model).perform(piece or piece_of_lines(lines), direction)


def heard(performance, name, notes, from_s=0.0, to_s=np.inf):
    """The values under those of its notes."""
    times_s = heard_moments(notes)
    return dynamics(performance, name).held_at(times_s[(times_s >= from_s) & (times_s < to_s)])


def midi_track(name, notes, channel=0, controls=None, set_up=()):
    """`set_up` holds events for tick 0, or (seconds, event)."""
    timed = [
        (0, x) if isinstance(x, bytes) else (round(x[0] * TICKS_A_SECOND), x[1]) for x in set_up
    ]
    events = timed + compose(notes, controls or {}, name=name, channel=channel).tracks[1]
    return sorted(events, key=lambda event: event[0])


def midi_file(*tracks, conductor=()):
    return smf.MidiFile(1, TICKS_A_BEAT, [midi_track("", [], set_up=conductor), *tracks])


def song_of(*tracks, conductor=()):
    return Song(smf.parse(smf.to_bytes(midi_file(*tracks, conductor=conductor)), "x"), "x")


def write_song(path, *tracks, conductor=()):
    path.write_bytes(smf.to_bytes(midi_file(*tracks, conductor=conductor)))
    return path


def marker(time_s, text, kind=smf.MARKER):
    return time_s, smf.meta(kind, text.encode())


_LOWEST_PITCHES = {
    "Flute": 72,
    "Oboe": 65,
    "Clarinet": 60,
    "Bassoon": 43,
    "Horn": 53,
    "Trumpet": 60,
    "Trombone": 45,
    "Violin": 67,
    "Viola": 55,
    "Cello": 43,
}
_SECTIONS = ("Intro", "Verse 1", "Chorus 1", "Verse 2", "Chorus 2", "Bridge", "Chorus 3", "Outro")


def made_up_cue(track_count: int = 40, bars: int = 150) -> Piece:
    """At 120 bpm and all on channel 1. Each track plays three four-bar phrases in four."""
    draw, tracks = np.random.default_rng(0), []
    for index in range(track_count):
        name, lowest = list(_LOWEST_PITCHES.items())[index * len(_LOWEST_PITCHES) // track_count]
        notes, pace = [], (0.5, 1, 1, 2)[index % 4]
        for first in range(0, 4 * bars, 16):
            if (first // 16 + index) % 4 != 3:
                starts = np.cumsum(draw.choice((1, 1, 2, 3), 32) * pace)
                starts = np.append(0, starts[starts < 13])
                lengths = np.diff(starts, append=15)
                pitches = lowest + np.cumsum(draw.integers(-3, 4, len(starts))) % 12
                notes.append(np.stack((first + starts, lengths, pitches, 0 * starts + 80), axis=1))
        rows = np.concatenate(notes)
        name = f"{name} {index % max(track_count // 10, 4) + 1}"
        tracks.append(Track(name, name, rows[rows[:, 0] + rows[:, 1] <= 4 * bars]))
    markers = [Marker(80.0 * index, text) for index, text in enumerate(_SECTIONS)]
    return Piece(tuple(tracks), markers=tuple(m for m in markers if m.beats < 4 * bars))


# Each track's name, what it plays, its lowest pitch, and the bars where it starts and stops.
_TEMPLATE = """Piccolo,tune,84,29,33; Flute,tune,72,25,33,41,45; Oboe,tune,67,13,17,25,33;
Clarinet,pad,62,25,33; Bassoons,pad,43,17,33; Flutes Stacc,riff,74,21,25; Horn Solo,tune,55,5,9;
Horns a4,tune,55,25,33; Horns Sus,pad,53,21,25; Trumpets,tune,62,29,33; Trombones,pad,46,23,33;
Low Brass Marc,hits,38,33,34; Tuba Sus,pad,31,25,33; Timpani,hits,41,25,33; Timp Roll,roll,41,23,25;
Sus Cymbal Roll,roll,60,24,25; Taikos,hits,48,25,34; Harp,riff,55,9,17; Piano,hits,60,1,9;
Choir,pad,60,25,33; Synth Pad,pad,52,1,9,37,45; Drone,roll,28,1,9,34,37;
Vln 1 Leg,tune,67,9,17,25,33,37,45; Vln 2 Leg,pad,64,9,17,25,33,37,45;
Vla Leg,pad,55,9,17,25,33,37,45; Vc Leg,pad,43,9,17,37,45; Basses,pad,31,17,33,37,45;
Vln Spicc,riff,67,21,25; Vla Spicc,riff,55,17,33; Vc Spicc,riff,43,17,33; Cb Pizz,hits,31,9,17;
Strings Trem,pad,60,17,25; Strings Flautando,roll,79,1,9,34,37"""


def scored_cue() -> Piece:
    """A film cue of 33 tracks and 44 bars, at 120 bpm, with a marker for each section."""

    def bars(kind, count):
        roots = [(0, 5, 2, 7)[bar % 4] for bar in range(count)]
        if kind == "tune":
            steps = (0, 4), (4, 2), (5, 2), (7, 6), (9, 2), (7, 4), (5, 2), (4, 2), (2, 6.5)
            starts = np.cumsum([0, *(length for _, length in steps)]) / 4
            phrase = [Note(at, n / 4, x, 100) for at, (x, n) in zip(starts, steps, strict=False)]
            return [note for bar in range(0, count, 4) for note in shifted(phrase, 2 * bar)]
        if kind == "roll":
            return [Note(0, 2 * count, 0, 100)]
        each, length_s = {"pad": (1, 2), "riff": (8, 0.12), "hits": (2, 0.4)}[kind]
        return [Note(2 * i / each, length_s, roots[i // each], 100) for i in range(each * count)]

    lines = {}
    for name, kind, pitch, *edges in (row.strip().split(",") for row in _TEMPLATE.split(";")):
        spans = np.array(edges, int).reshape(-1, 2).tolist()
        notes = [n for first, end in spans for n in shifted(bars(kind, end - first), 2 * first - 2)]
        lines[name] = [note._replace(pitch=note.pitch + int(pitch)) for note in notes]
    sections = {1: "Intro", 9: "Theme", 17: "Build", 25: "Climax", 33: "Hit", 37: "Coda"}
    markers = tuple(Marker(4.0 * bar - 4, text) for bar, text in sections.items())
    return Piece(piece_of_lines(lines).tracks, markers=markers)


def write_cue(path: Path, piece: Piece) -> Path:
    path.write_bytes(smf.to_bytes(file_of(piece, Performance())))
    return path
