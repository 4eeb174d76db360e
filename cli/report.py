"""Writes the doctor's bug report. It is meant to be posted, so it omits names and paths."""

import ast
import contextlib
import platform
import re
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

from ..bridge.launch import log_path
from ..model.atomic import write_atomically

_PACKAGES = (
    "hairpin torch numpy PyQt6 python-rtmidi supriya-midi mido python-osc safetensors chardet"
)
_LOG_LINES, _LONGEST_LINE = 200, 1000
_SHORTEST_STRING = 10
_TRACEBACK_FRAME = re.compile(r'\s*File ".*?(\w+\.py)", line (\d+), in ([\w<>]+)')
_ERROR = re.compile(r"[\w.]+Error\b|Traceback \(most recent call last\):")


@cache
def _source_strings() -> set[str]:
    """Return the longer string literals in Hairpin's source, of which its messages are made."""
    folders = (Path(__file__).parents[1] / name for name in ("bridge", "cli", "model"))
    trees = (ast.parse(path.read_bytes()) for folder in folders for path in folder.rglob("*.py"))
    texts = (x.value for tree in trees for x in ast.walk(tree) if isinstance(x, ast.Constant))
    return {x for x in texts if isinstance(x, str) and " " in x and len(x) >= _SHORTEST_STRING}


def without_names(line: str) -> str:
    """Return a line with `…` for all that is not Hairpin's own wording, such as names and paths."""
    if frame := _TRACEBACK_FRAME.match(line):
        return "  {}, line {}, in {}".format(*frame.groups())
    line = line[:_LONGEST_LINE]
    spans = [found.span() for found in [_ERROR.match(line)] if found]
    spans += [(at := line.index(x), at + len(x)) for x in _source_strings() if x in line]
    kept = (x if any(a <= at < b for a, b in spans) else "…" for at, x in enumerate(line))
    return re.sub("…+", "…", "".join(kept))


def write_report(path: Path, findings: Iterable[str]) -> None:
    """Write the package versions, the findings and the redacted end of the bridge's log."""
    lines = [f"Python {platform.python_version()} on {platform.platform()}"]
    for name in _PACKAGES.split():
        with contextlib.suppress(metadata.PackageNotFoundError):
            lines.append(f"{name} {metadata.version(name)}")
    lines += ["", *findings, "", "The bridge's recent log, with names and paths left out:"]
    with contextlib.suppress(OSError):
        log = log_path().read_text(encoding="utf-8", errors="replace").splitlines()
        lines += map(without_names, log[-_LOG_LINES:])
    write_atomically(path, "\n".join([*lines, ""]).encode())
