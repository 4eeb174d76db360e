"""Opens a MIDI file or a MusicXML score as a song."""

from dataclasses import replace
from pathlib import Path

from ..curves.performance import Performance
from ..scores.musicxml import SCORE_SUFFIXES, read_score
from ..scores.playing import piece_of
from .song import MIDI_SUFFIXES, Song
from .writing import file_of

MUSIC_SUFFIXES = MIDI_SUFFIXES + SCORE_SUFFIXES


def is_score(path: Path) -> bool:
    return path.suffix.lower() in SCORE_SUFFIXES


def read_song(path: Path) -> Song:
    """Read a MIDI file or a MusicXML score. A score becomes MIDI with no program changes."""
    if not is_score(path):
        return Song.read(path)
    played = piece_of(read_score(path), str(path))
    played.check_size(str(path))
    song = Song(file_of(played, Performance()), str(path))
    # The MIDI file cannot hold these fields, so they are copied from the score.
    tracks = (
        replace(read, program=x.program, holds=x.holds, slurs=x.slurs, accents=x.accents)
        for read, x in zip(song.piece.tracks, played.tracks, strict=True)
    )
    song.piece = replace(song.piece, tracks=tuple(tracks))
    return song
