"""The resident REAPER script in real Lua, over the stand-in for REAPER, against a real bridge."""

import argparse
import contextlib
import io
import math
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hairpin.bridge.launch import PrivateBridge
from hairpin.cli import install
from hairpin.cli.benchmarks.report import BenchmarkRow
from hairpin.model.errors import UserError
from support.reaper_stand_in.session import (
    TICKS_A_BEAT,
    Control,
    Item,
    Note,
    Project,
    Source,
    Track,
)

from .teaching import RIDE

if TYPE_CHECKING:
    from support.reaper_stand_in.api import Reaper

_TICK_S = 1 / 30  # REAPER's own pace
_QUIET_S, _PATIENCE_S = 1.5, 120
_CENTRES = {"Flute": 79, "Oboe": 72, "Clarinet": 65, "Bassoon": 50, "Horn": 58, "Trumpet": 70}
_CENTRES |= {"Trombone": 52, "Violin": 74, "Viola": 62, "Cello": 50}
_REDRAW, _IDLE = "REAPER: an edited note to its new curve", "REAPER: an idle tick of the script"


def orchestra(tracks: int, beats: int) -> Project:
    """One item a track, at 120 bpm. Each plays about a note a second, with some rests.

    The last has the user's own curve.
    """
    dice, made = random.Random(0), []
    for index in range(tracks):
        name, centre = [*_CENTRES.items()][index % len(_CENTRES)]
        notes, tick = [], 0
        while tick < (beats - 4) * TICKS_A_BEAT:
            length = dice.choice((1, 2, 2, 4, 4, 8)) * TICKS_A_BEAT // 2
            notes.append(Note(tick, tick + length - 10, 0, centre + dice.randint(-5, 6)))
            tick += length + (dice.random() < 0.08) * dice.randint(1, 8) * TICKS_A_BEAT
        item = Item(Source(beats * TICKS_A_BEAT, notes), 0, beats)
        made.append(Track(f"{name} {index // len(_CENTRES) + 1}", [item]))
    ride = [Control(int(at * TICKS_A_BEAT), 0, 1, int(value)) for at, *_, value in RIDE]
    made[-1].items[0].source.controls = [x for x in ride if x.tick < beats * TICKS_A_BEAT]
    return Project(made)


def watching(flags: list[str], tracks: int = 60, minutes: float = 5) -> Iterator[BenchmarkRow]:
    edits, idle_ticks = math.ceil(1.8 * minutes), round(30 * minutes)
    if not find_spec("lupa"):
        yield BenchmarkRow(_REDRAW, "not measured: it needs lupa")
        return
    with tempfile.TemporaryDirectory() as folder, PrivateBridge("--no-midi", *flags) as bridge:
        reaper = installed(Path(folder), bridge.port, orchestra(tracks, round(120 * minutes)))
        reaper.run("Keep curves drawn")
        seconds_to_draw(reaper)
        dice = random.Random(1)
        own_ms, all_ms = 1000 * np.array([_edit(reaper, dice) for _ in range(edits)]).T
        idle_ms = 1000 * np.array([_tick(reaper) for _ in range(idle_ticks)])
        reaper.stop()
    result = (
        f"{np.median(own_ms):.0f} ms median, {own_ms.max():.0f} at worst;"
        f" every track after {np.median(all_ms):.0f} ({tracks} tracks, {minutes:g} minutes)"
    )
    yield BenchmarkRow(_REDRAW, result, "300 ms", bool(np.median(own_ms) <= 300))
    result = f"{np.median(idle_ms):.2f} ms median, {idle_ms.max():.2f} at worst"
    yield BenchmarkRow(_IDLE, result, "1 ms", bool(np.median(idle_ms) < 1))


def installed(folder: Path, port: int, project: Project) -> "Reaper":
    from support.reaper_stand_in.api import Reaper

    with contextlib.redirect_stdout(io.StringIO()):
        install.run(argparse.Namespace(host="reaper", to=folder, osc_port=port))
    reaper = Reaper(folder, project)
    reaper.launch = lambda _: None  # the bridge is running, however busy
    return reaper


def seconds_to_draw(reaper: "Reaper") -> float:
    """From now until the last take that changes has been written."""
    reaper.written, began_s = [], time.perf_counter()
    first_s = _tick_until(reaper, lambda: bool(reaper.written))
    return max(_come_to_rest(reaper), first_s) - began_s


def _edit(reaper: "Reaper", dice: random.Random) -> tuple[float, float]:
    """The seconds until the edited track was redrawn, and until the last of the others was."""
    (item,) = dice.choice(reaper.project.tracks[:-1]).items
    assert item.source
    with reaper.project.edit(item.source):
        index = dice.randrange(len(item.source.notes))
        note = item.source.notes[index]
        item.source.notes[index] = note._replace(end=note.start + 100, pitch=note.pitch + 7)
    item.source.packed()  # REAPER has this at hand
    reaper.written, began_s = [], time.perf_counter()
    time.sleep(dice.random() * _TICK_S)  # an edit falls anywhere between two ticks
    drawn_s = _tick_until(reaper, lambda: any(take is item for take, _ in reaper.written))
    return drawn_s - began_s, max(_come_to_rest(reaper), drawn_s) - began_s


def _tick(reaper: "Reaper") -> float:
    """Gives how long the script took, and waits out the rest of the tick."""
    began_s = time.perf_counter()
    reaper.tick()
    took_s = time.perf_counter() - began_s
    time.sleep(max(_TICK_S - took_s, 0))
    return took_s


def _tick_until(reaper: "Reaper", has_happened: Callable[[], bool]) -> float:
    """Gives the time at which the script finished the tick that made it so."""
    until_s = time.perf_counter() + _PATIENCE_S
    while not reaper.messages and (began_s := time.perf_counter()) < until_s:
        took_s = _tick(reaper)
        if has_happened():
            return began_s + took_s
    raise UserError("".join(reaper.messages) or "the REAPER script drew nothing")


def _come_to_rest(reaper: "Reaper") -> float:
    """Gives the time of the last point that was written, if any was."""
    last_s, quiet_from_s = 0.0, time.perf_counter()
    while (began_s := time.perf_counter()) - quiet_from_s < _QUIET_S:
        reaper.written = []
        took_s = _tick(reaper)
        if reaper.written:
            last_s = quiet_from_s = began_s + took_s
    return last_s
