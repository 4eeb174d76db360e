"""Runs every benchmark, the users' too, and can run an earlier commit's in turn with each."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hairpin.cli.benchmarks import through_bridge
from hairpin.cli.benchmarks.report import BenchmarkRow, table_of
from hairpin.model.runtime.devices import visible_gpu
from hairpin.model.tables import markdown
from support.cues import made_up_cue, write_cue
from support.material import ROOT
from support.scores import symphony

from . import aligning, opening, reaper, teaching, turns

OURS = "turns", "planning", "cache", "peers", "view", "reaper", "aligning", "opening"
WHOLE_COMMANDS = "command", "score"
PARTS = (
    *OURS,
    *WHOLE_COMMANDS,
    "passing",
    "packets",
    "orchestra",
    "lateness",
    "render",
    "memory",
    "idle",
    "start",
)


def measure(part, seconds):
    if part == "planning":
        from . import peers

        peer_ms = peers.notochord_ms()
        yield BenchmarkRow(
            "Notochord, one event", f"{peer_ms:.1f} ms median" if peer_ms else "not measured"
        )
        rows = through_bridge.planning(teaching.live_flags(), seconds)
        for row, most in zip(rows, (0.4, 0.7), strict=True):
            if peer_ms:
                share = float(row.result.split()[0]) / peer_ms
                result = f"{row.result}, {share:.2f} of Notochord's"
                row = BenchmarkRow(row.measure, result, f"{most} of Notochord's", share <= most)
            yield row
    elif part == "view":
        from . import view

        yield from view.viewing()
    elif part == "cache":
        from . import cache

        for device in ("cpu", *filter(None, [visible_gpu()])):
            yield from cache.caching(device, 180 * seconds)
    elif part == "aligning":
        yield from aligning.aligning()
    elif part == "opening":
        yield from opening.opening(round(15 * seconds))
    elif part == "peers":
        from . import peers

        yield from peers.paper_decoding()
    elif part == "turns":
        yield from turns.longest_turns(["--imitate"], seconds)
    else:
        yield from reaper.watching(["--imitate"], minutes=seconds / 4)


def rows_of(part, seconds, folder):
    """Runs one part in a process of its own."""
    words = ["-m", "hairpin.cli", "benchmark", "--only", part, "--seconds", str(seconds)]
    env = {"OPENBLAS_NUM_THREADS": "1"}  # as the `hairpin` command sets it
    if part == "memory":
        song = write_cue(folder / "cue.mid", made_up_cue())
        words = [str(Path(__file__).with_name("memory.py")), str(song)]
    elif part in OURS:
        words = ["-m", "benchmarks", "--measure", part, "--seconds", str(seconds)]
        env["OMP_NUM_THREADS"] = "1"  # for torch
    elif part in WHOLE_COMMANDS:
        words = [str(Path(__file__).with_name("commands.py")), part, str(folder), "--imitate"]
    return printed_rows(words, [ROOT / "tests"], env)


def rows_of_clone(part, seconds, clone):
    """Runs one part of another commit's own benchmarks. Its folder must be called `hairpin`."""
    words = ["-m", "benchmarks", "--only", part, "--seconds", str(seconds)]
    return printed_rows(words, [clone.parent, clone / "tests"], {})


def printed_rows(words, paths, env):
    """Runs Python with `paths` first, and returns the table that it prints, by measure."""
    paths = os.pathsep.join(map(str, filter(None, (*paths, os.environ.get("PYTHONPATH")))))
    env = os.environ | env | {"PYTHONPATH": paths}
    printed = subprocess.check_output([sys.executable, "-P", *words], env=env, text=True)
    rows = [[x.strip() for x in line.split("|")[1:-1]] for line in printed.splitlines()]
    return {
        x[0]: [*x[1:], "", ""][:3] for x in rows if x and x[0].strip("-") not in ("", "Measure")
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="repeatable")
    parser.add_argument("--seconds", type=float, default=20, help="of playing, each")
    parser.add_argument("--beside", metavar="COMMIT", help="one that has the chosen parts")
    parser.add_argument("--measure", choices=OURS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        print(table_of({args.measure: [measure(args.measure, args.seconds)]}))
        return
    table = [["Measure", "Result", "Target", "Met", *[f"At {args.beside}"] * bool(args.beside)]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clone = folder / "hairpin"
        if {*WHOLE_COMMANDS} & {*(args.only or PARTS)}:
            write_cue(folder / "sixty.mid", teaching.taught(made_up_cue(60)))
            (folder / "symphony.musicxml").write_text(symphony())
        if args.beside:
            subprocess.run(["git", "clone", "-q", ROOT, clone], check=True)
            subprocess.run(["git", "checkout", "-q", args.beside], cwd=clone, check=True)
        for part in args.only or PARTS:
            theirs = rows_of_clone(part, args.seconds, clone) if args.beside else {}
            for measured, cells in rows_of(part, args.seconds, folder).items():
                table.append([measured, *cells, *theirs.pop(measured, [""])[: bool(args.beside)]])
            table += [[measured, "", "", "", cells[0]] for measured, cells in theirs.items()]
    print(markdown(table))


main()
