"""Times the opening of a file's cue after one revision, and after hundreds."""

import gc
import random
import tempfile
import time
from pathlib import Path

import numpy as np

from hairpin.bridge.service.cues.store import CueStore
from hairpin.bridge.service.documents.choices import UndoGroup
from hairpin.cli.benchmarks.report import BenchmarkRow
from support.cues import made_up_cue
from support.going_back import Composer
from support.revisions import KINDS, Version, revised
from support.rig import Rig

_TRACKS = 40


def _revised_file(path, revisions, annotations):
    """Spreads that many annotations over the revisions, which keep the piece at about its size."""
    draw, version, other = (
        random.Random(0),
        Version.of(made_up_cue(_TRACKS)),
        made_up_cue(_TRACKS + 9),
    )
    composer, end_beats = Composer(path, version.piece, draw), version.piece.end_beats
    for _ in range(revisions):
        for _ in range(annotations // revisions):
            composer.steer()
        piece = version.piece
        barred = {"insert", "repeat"} if piece.end_beats > end_beats else {"cut"}
        barred |= {"duplicate"} if len(piece.tracks) > _TRACKS else {"drop"}
        barred |= {"transpose"} if abs(version.semitones) > 9 else set()
        version = revised(version, draw.choice([x for x in KINDS if x not in barred]), draw, other)
        composer.export(version.piece)
    composer.rig.close()
    rig = Rig(opened=path)  # with the real model, so that the cue holds real curves
    rig.edit(lambda _: rig.workspace.opened.change({"variation": 0.3}, None, UndoGroup()))
    rig.close()
    return path


def _opening_s(path):
    began = time.perf_counter()
    rig = Rig(opened=path)
    assert rig.workspace.opened.view().is_current and not rig.whole.performed
    taken_s = time.perf_counter() - began
    rig.close()
    return taken_s


def opening(revisions):
    """Each cue gets an annotation for each revision of the longer one. A third has only one."""
    with tempfile.TemporaryDirectory() as folder:
        cues = []
        for counts in ((revisions, revisions), (1, revisions), (1, 1)):
            path = _revised_file(Path(folder, f"{counts}.mid"), *counts)
            (stored := CueStore()._file_path(path)).rename(aside := stored.with_suffix(".aside"))
            cues.append((path, aside, stored))  # or the next would start with its steering
        for _, aside, stored in cues:
            aside.rename(stored)
        gc.freeze()  # the service has none of the objects of torch and of these trials
        many, one, bare = np.median([[_opening_s(x[0]) for x in cues] for _ in range(9)], axis=0)
        sizes = ", ".join(f"{stored.stat().st_size / 1e6:.1f}" for _, _, stored in cues)
    yield BenchmarkRow(
        f"Opening a file of {_TRACKS} tracks after {revisions} revisions, each with an annotation",
        f"{many:.2f} s: {many / one:.2f} times that after one with as many annotations,"
        f" and {many / bare:.2f} times with one annotation; the cues hold {sizes} MB",
        "2",
        many <= 2 * min(one, bare),
    )
