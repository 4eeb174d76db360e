"""Random revisions of a piece, as a composer makes them, with the truth of where each beat went."""

import random
from dataclasses import dataclass, replace

import numpy as np

from hairpin.model.music.piece import Piece
from hairpin.model.music.tempo import Meter, TempoMap

KINDS = (
    "insert",
    "cut",
    "move",
    "repeat",
    "tempo",
    "metre",
    "transpose",
    "rename",
    "reorder",
    "duplicate",
    "drop",
    "notes",
    "nudge",
)


@dataclass
class Version:
    piece: Piece
    spans: list  # (old from, old to, new from) of the original's bars that are still there
    origins: dict  # each track's id in the original
    # For each track and note: its row in the original, or -1 where it is new or changed.
    rows: dict
    semitones: int = 0

    @classmethod
    def of(cls, piece):
        ids = [track.id for track in piece.tracks]
        rows = {track.id: np.arange(len(track.notes)) for track in piece.tracks}
        return cls(
            piece, [(0.0, bar_lines(piece)[-1], 0.0)], dict(zip(ids, ids, strict=True)), rows
        )

    def places(self, old_beats):
        return [
            old_beats - first + new for first, last, new in self.spans if first <= old_beats < last
        ]


def bar_lines(piece):
    return [bar.start_beats for bar in piece.tempo.bar_lines(piece.end_beats - 1e-6)]


def spliced(version, cuts):
    """`cuts` holds spans of the piece in their new order, or for new bars a piece and a length."""
    piece, at, spans = version.piece, 0.0, []
    notes, rows, meters = {x.id: [] for x in piece.tracks}, {x.id: [] for x in piece.tracks}, []
    for first, last in cuts:
        if isinstance(first, Piece):
            for track, other in zip(piece.tracks, first.tracks, strict=False):
                notes[track.id].append(new := other.between(0, last, at).notes)
                rows[track.id].append(np.full(len(new), -1))
            at += last
            continue
        for track in piece.tracks:
            inside = (track.notes[:, 0] >= first - 0.1) & (track.notes[:, 0] < last - 0.1)
            notes[track.id].append(
                np.maximum(np.add(track.notes[inside], (at - first, 0, 0, 0)), 0)
            )
            rows[track.id].append(version.rows[track.id][inside])
        for old_first, old_last, new in version.spans:
            if (a := max(new, first)) < (b := min(new + old_last - old_first, last)):
                spans.append((a - new + old_first, b - new + old_first, a - first + at))
        meters += [
            m._replace(start_beats=m[0] + at)
            for m in piece.tempo.since(first).meters
            if m[0] < last - first
        ]
        at += last - first
    tracks, meters = [], [meters[0]._replace(start_beats=0.0), *meters[1:]]
    for track in piece.tracks:
        order = np.concatenate(notes[track.id])[:, 0].argsort(kind="stable")
        tracks.append(replace(track, notes=np.concatenate(notes[track.id])[order]))
        rows[track.id] = np.concatenate(rows[track.id])[order]
    tempo = TempoMap(piece.tempo.tempos[:1], tuple(meters))
    return Version(Piece(tuple(tracks), tempo), spans, version.origins, rows, version.semitones)


def revised(version, kind, draw: random.Random, other):
    """`other` is a piece from which inserted bars are taken."""
    piece, lines = version.piece, bar_lines(version.piece)
    first = draw.randrange(len(lines) - 1)
    a, b, end = (
        lines[first],
        lines[min(first + draw.choice((1, 2, 4, 8)), len(lines) - 1)],
        lines[-1],
    )
    track, tracks = draw.choice(piece.tracks), list(piece.tracks)
    origins, rows, by = dict(version.origins), dict(version.rows), 0
    if kind == "insert":
        start = float(draw.randrange(int(other.end_beats / 2)))
        bars = Piece(tuple(x.between(start, start + b - a, -start) for x in other.tracks))
        return spliced(version, [x for x in ((0.0, a), (bars, b - a), (a, end)) if x != (0, 0)])
    if kind in ("cut", "repeat", "move") and b - a < end / 3:
        to = draw.choice([x for x in lines if not a <= x <= b])
        cuts = {
            "cut": [(0.0, a), (b, end)],
            "repeat": [(0.0, b), (a, end)],
            "move": [(0.0, to), (a, b), (to, a), (b, end)]
            if to < a
            else [(0.0, a), (b, to), (a, b), (to, end)],
        }[kind]
        return spliced(version, [x for x in cuts if x[0] < x[1]])
    if kind == "tempo":
        piece = replace(
            piece,
            tempo=TempoMap(
                ((0.0, draw.uniform(60, 160)), (b, draw.uniform(60, 160))), piece.tempo.meters
            ),
        )
    elif kind == "metre":
        meters = (
            *(x for x in piece.tempo.meters if x[0] < a),
            Meter(a, *draw.choice([(3, 4), (2, 4), (6, 8), (5, 4)])),
        )
        piece = replace(piece, tempo=TempoMap(piece.tempo.tempos, meters))
    elif kind == "transpose":
        by = draw.choice((-3, -2, -1, 1, 2, 5))
        tracks = [
            replace(x, notes=np.add(x.notes, (0, 0, by * (x.holds != "drums"), 0))) for x in tracks
        ]
    elif kind == "reorder":
        draw.shuffle(tracks)
    elif kind in ("rename", "duplicate"):
        key = f"new {draw.random()}"
        origins[key], rows[key] = origins[track.id], rows[track.id]
        tracks.insert(tracks.index(track) + 1, replace(track, id=key, name=f"{track.name} b"))
        tracks = [x for x in tracks if x is not track or kind == "duplicate"]
    elif kind == "drop" and len(tracks) > 2:
        tracks.remove(track)
    elif kind == "notes" and len(track.notes):
        notes, rows[track.id] = track.notes.copy(), rows[track.id].copy()
        for row in draw.sample(range(len(notes)), min(len(notes), 6)):
            notes[row, 2] += draw.choice((-2, -1, 1, 2))
            rows[track.id][row] = -1
        tracks[tracks.index(track)] = replace(track, notes=notes)
    elif kind == "nudge":
        noise = np.random.default_rng(first).uniform(-1, 1, track.notes.shape) * (0.04, 0.02, 0, 10)
        notes = np.maximum(track.notes + noise, (0, 0.01, 0, 1))
        notes[:, 3], order = notes[:, 3].round().clip(1, 127), notes[:, 0].argsort(kind="stable")
        tracks[tracks.index(track)], rows[track.id] = (
            replace(track, notes=notes[order]),
            rows[track.id][order],
        )
    return Version(
        replace(piece, tracks=tuple(tracks)), version.spans, origins, rows, version.semitones + by
    )
