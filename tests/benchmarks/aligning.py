"""Times the alignment of a revised cue, beside performing it."""

import time

from hairpin.cli.benchmarks.report import BenchmarkRow
from hairpin.model.curves.performer import Performer
from hairpin.model.revision.alignment import align
from support.cues import made_up_cue
from support.material import performer
from support.revisions import Version, spliced


def _seconds(work, *pieces):
    began = time.perf_counter()
    work(*pieces)
    return time.perf_counter() - began


def _versions(bars):
    """Four bars are inserted and two are cut."""
    piece = made_up_cue(60, bars)
    cuts = (0, 80), (made_up_cue(60, 9), 16), (80, 200), (208, 4 * bars)
    return piece, spliced(Version.of(piece), cuts).piece


def aligning():
    short, long = (min(_seconds(align, *_versions(bars)) for _ in range(3)) for bars in (150, 1500))
    performing = min(
        _seconds(Performer(*performer().networks).perform, made_up_cue(60)) for _ in range(3)
    )
    words = f"{short:.2f} s: {short / performing:.2f} of performing them;"
    words += f" ten times the length costs {long / short:.1f} times"
    yield BenchmarkRow(
        "Aligning two versions of 60 tracks and five minutes",
        words,
        "1; 15",
        short < performing and long < 15 * short,
    )
