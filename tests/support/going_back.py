"""Steers a file between random revisions, and goes back to its earlier versions."""

from collections import Counter
from dataclasses import replace

import numpy as np

from hairpin.bridge.service.documents.choices import UndoGroup
from hairpin.model.files.song import Song
from hairpin.model.music import edits
from hairpin.model.music.keyswitches import music_in
from hairpin.model.music.locks import Lock
from hairpin.model.music.piece import Piece
from hairpin.model.music.steering import Mark, Nudge, Reroll, Steering

from .cues import write_cue
from .revisions import KINDS, Version, bar_lines, revised
from .rig import Rig


def as_a_daw_has_it(piece, draw, beats=160):
    """Some bars of a piece on one channel, with twin tracks, unnamed tracks and regions."""
    first = draw.choice([x for x in bar_lines(piece) if x < max(piece.end_beats - beats, 1)])
    parts = (x.between(first, first + beats, -first) for x in piece.tracks if x.holds == "notes")
    parts = [x for x in parts if len(music_in(x)) > 20]
    a, b, c, d = (replace(x, events=x.events[:0], channel=0) for x in (4 * parts)[:4])
    twins = [replace(x, name="Horn") for x in (a, draw.choice((a, b)))]
    unnamed = [replace(x, name="") for x in (b, c)]
    regions = [replace(d.between(at, at + 48), name="Cello") for at in range(0, beats, 48)]
    tracks = (x for x in (*twins, *unnamed, *regions) if len(x.notes))
    tempo = piece.tempo.since(first)
    return Piece(tuple(replace(x, id=str(n)) for n, x in enumerate(tracks)), tempo)


def label_of(item):
    """The number by which an annotation is told from the others, in whatever part of it plays."""
    if isinstance(item, Mark):
        return int(item.text.rpartition("=")[2])
    if isinstance(item, Lock):
        return int(item.lanes["expression"][0, 1])
    return round(100 * item.points[0][1]) if isinstance(item, Nudge) else None


class Composer:
    """Exports each version over one file, and steers it through the real service."""

    def __init__(self, path, piece, draw):
        self.path, self.draw, self.count, self.deleted = path, draw, 0, set()
        self.rig = Rig(model=None, opened=write_cue(path, piece))

    def export(self, piece, reopens=False):
        song = Song.read(write_cue(self.path, piece))
        if reopens:
            self.rig.close()
            self.rig = Rig(model=None, opened=self.path)
        else:
            self.rig.edit(lambda _: self.rig.workspace.opened.take_up(song))

    def edit(self, edit):
        self.rig.edit(lambda _: self.rig.workspace.opened.steer("song", edit, UndoGroup()))

    def steer(self, kind=None):
        """Makes one annotation, where it covers no other."""
        draw, steering, piece = self.draw, self.rig.direction.steering, self.rig.piece
        self.count = number = self.count + 1
        track, lines = draw.choice(piece.tracks), bar_lines(piece)
        bar = int(np.searchsorted(lines, draw.choice(track.notes[:, 0].tolist()), "right")) - 1
        first, last = lines[bar], lines[min(bar + draw.choice((1, 2, 4)), len(lines) - 1)]
        whose, beats = draw.choice([None, track.id]), np.arange(first, last, 0.25)
        lanes = {"dynamics": np.column_stack((beats, (4 * beats + number) // 1 % 128))}
        lanes["expression"] = np.array([[first, number % 128]])
        items = {
            "mark": Mark(first, f"pp seed={number}", whose),
            "hairpin": Mark(first, f"cresc. to ff seed={number}", whose, last),
            "drag": Nudge(((first, number / 100), (last, number / 100)), whose),
            "re-roll": Reroll(first, last, whose),
            "lock": Lock(track.id, first, last, lanes),
        }
        kind = kind or draw.choice([*items, "lock", "setting", "delete"])
        locks = (x for x in steering.locks if x.track == track.id)
        if kind == "setting" and track.id not in self.rig.direction.strips:
            document, values = self.rig.workspace.opened, {"seed": number}
            self.rig.edit(lambda _: document.change(values, [track.id], UndoGroup()))
        elif kind == "delete" and steering.marks:
            label = label_of(draw.choice(steering.marks))
            self.deleted.add(label)
            for mark in (x for x in steering.marks if label_of(x) == label):
                self.edit(lambda now, mark=mark: edits.without_mark(now, mark))
        elif kind in items and not (
            kind == "lock" and any(x.from_beats < last and x.to_beats > first for x in locks)
        ):
            self.edit(lambda now: now + Steering.of([items[kind]]))


def trial(path, piece, other, draw):
    """Returns how many items were checked. It fails on any that is lost, changed or invented."""
    version = Version.of(as_a_daw_has_it(piece, draw))
    composer, history, checked = Composer(path, version.piece, draw), [], 0
    for kind in [None, *draw.choices((*KINDS, "cut", "drop"), k=draw.randint(1, 20))]:
        if kind:
            version = revised(version, kind, draw, other)
            composer.export(version.piece, reopens=draw.random() < 0.1)
        for _ in range(draw.randint(0, 3) if kind else 12):
            composer.steer()
        history.append((version.piece, composer.rig.direction, composer.count))
    for piece, then, count in [history[0], *draw.choices(history, k=3), history[-1]][
        :: draw.choice((1, -1))
    ]:
        composer.export(piece, reopens=draw.random() < 0.2)
        now = composer.rig.direction
        made, found = Counter(then.steering.items), Counter(now.steering.items)
        # A mark that was deleted on a copy of its bars is still on the original.
        wanted = Counter(x for x in made.elements() if label_of(x) not in composer.deleted)
        assert not wanted - found, "steering was lost or changed"
        for label in map(label_of, found - made):
            assert label is None or count < label <= composer.count, "steering was invented"
        assert {key: now.strips.get(key) for key in then.strips} == then.strips
        assert all(
            x.settings.seed > count for key, x in now.strips.items() if key not in then.strips
        )
        assert now == then or count < composer.count
        checked += wanted.total()
    composer.rig.close()
    return checked
