"""Real music from music21's corpus, which the tests install."""

import importlib.util
from functools import cache
from itertools import pairwise
from pathlib import Path

from hairpin.model.music.notes import notes_from, shifted
from hairpin.model.music.piece import Piece
from hairpin.model.music.tempo import TempoMap
from hairpin.model.scores.musicxml import read_score
from hairpin.model.scores.score import MOVEMENT_GAP_BEATS
from hairpin.training.data.ensembles import score_ensembles
from hairpin.training.measure.arcs import piece_of

CORPUS = Path(importlib.util.find_spec("music21").origin).parent / "corpus"
MOVEMENTS = (
    "schumann_robert/opus41no1/movement3.mxl",
    "beethoven/opus18no1/movement2.mxl",
    "weber/concertino_clarinet.mxl",
)


@cache
def scores():
    return [read_score(CORPUS / name, MOVEMENT_GAP_BEATS) for name in MOVEMENTS]


@cache
def movements():
    """Pieces of bare notes, each with the direction that names its instruments."""
    return [piece_of(found) for score in scores() for found in score_ensembles(score, "")]


def excerpt(draw, beats=48):
    """Some bars of a movement in a random tempo, with all its parts."""
    piece, direction = draw.choice(movements())
    first = draw.randrange(int(piece.end_beats) - beats)
    tracks = (track.between(first, first + beats, -first) for track in piece.tracks)
    tempo = TempoMap(((0.0, draw.uniform(50, 150)),))
    return Piece(tuple(x for x in tracks if len(x.notes)), tempo), direction


def real_part(draw, seconds):
    """About so many seconds of one busy part, from its first note, as notes in seconds."""
    while True:
        piece, _ = excerpt(draw, 40)
        rows = draw.choice(piece.tracks).notes_s(piece.tempo).tolist() if piece.tracks else []
        notes = [x._replace(length_s=0.98 * x.length_s, velocity=80) for x in notes_from(rows)]
        notes = [x for x in shifted(notes, -notes[0].start_s) if x.end_s < seconds] if rows else []
        is_one_line = all(a.end_s <= b.start_s for a, b in pairwise(notes))
        if len(notes) >= 16 and is_one_line and sum(x.length_s for x in notes) > 0.6 * seconds:
            return notes
