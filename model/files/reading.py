"""Opens a MIDI file or a MusicXML score as a song."""

import gc
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ..curves.ask.instructions import markers_of, parse_marks
from ..curves.performance import Performance
from ..music.steering import Steering
from ..music.words import holds_a_dynamic
from ..scores.musicxml import SCORE_SUFFIXES, read_score
from ..scores.playing import piece_of, unobeyed_markers
from .song import MIDI_SUFFIXES, Song
from .writing import file_of

MUSIC_SUFFIXES = MIDI_SUFFIXES + SCORE_SUFFIXES
_LISTED_BARS = 3


def is_score(path: Path) -> bool:
    return path.suffix.lower() in SCORE_SUFFIXES


def read_song(path: Path) -> Song:
    """Read a MIDI file or a MusicXML score. A score becomes MIDI with no program changes."""
    if not is_score(path):
        return Song.read(path)
    # A score is millions of objects in no cycle. Collecting among them takes a third of the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _song_of_score(path)
    finally:
        if was_collecting:
            gc.enable()


def _song_of_score(path: Path) -> Song:
    score = read_score(path)
    played = piece_of(score, str(path))
    played.check_size(str(path))
    song = Song(file_of(played, Performance()), str(path))
    # The MIDI file cannot hold these fields, so they are copied from the score.
    tracks = (
        replace(read, program=x.program, holds=x.holds, slurs=x.slurs, accents=x.accents)
        for read, x in zip(song.piece.tracks, played.tracks, strict=True)
    )
    song.piece = replace(song.piece, tracks=tuple(tracks))
    song.unobeyed = unobeyed_markers(score)
    return song


def unobeyed_texts(song: Song) -> dict[str, str]:
    """Return the texts that look like instructions and are not obeyed, each with its bars."""
    piece = song.piece
    understood = {mark for mark, _ in parse_marks(piece, Steering())[0]}
    marks = (x for x in markers_of(piece) if x not in understood and holds_a_dynamic(x.text))
    bars: dict[str, set[int]] = defaultdict(set)
    for beats, text in (*song.unobeyed, *((mark.beats, mark.text) for mark in marks)):
        bars[text].add(piece.bar_at(beats))
    return {text: _in_words(sorted(numbers)) for text, numbers in bars.items()}


def _in_words(bars: list[int]) -> str:
    """Return bar numbers as words, such as `bars 3, 8, 9 and 2 more`."""
    more = f" and {len(bars) - _LISTED_BARS} more" * (len(bars) > _LISTED_BARS)
    return f"bar{'s' * (len(bars) > 1)} {', '.join(map(str, bars[:_LISTED_BARS]))}{more}"
