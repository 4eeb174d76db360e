"""`hairpin doctor` checks the set-up, and says how to fix what is wrong."""

import argparse
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..model.errors import UserError, library_problem
from .flags import add_osc_port

if TYPE_CHECKING:
    from ..bridge.client import Client

# The note is on channel 16 and above every instrument's range, so it is silent.
_TEST_NOTE = [0x8F, 127, 0]  # a note-off, which neither sounds nor is remembered
_TIMEOUT_S = 60
_LARGEST_GAP = 0.01  # between two devices' basis curves


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_osc_port(parser)
    parser.add_argument(
        "--report",
        nargs="?",
        type=Path,
        const=Path("hairpin-report.txt"),
        metavar="FILE",
        help="also write a file for a bug report (default hairpin-report.txt)",
    )


def run(args: argparse.Namespace) -> int:
    """Run every check, print the findings, and write a report if asked. Return 1 on any fault."""
    from importlib.metadata import version

    from .report import without_names, write_report

    print(f"Hairpin {version('hairpin')}, Python {platform.python_version()}, {platform.system()}")
    checks: dict[str, Callable[[], Iterator[str]]] = {
        "MIDI": _midi,
        "models": _models,
        "devices": _devices,
        "bridge": partial(_bridge, args.osc_port),
        "panel": _panel,
        "sound": _sound,
    }
    findings = []
    for name, check in checks.items():
        for verdict, text in _findings(check):
            print(f"{verdict:5}  {name}: {text}", flush=True)
            findings.append((verdict, name, text))
    faults = sum(verdict == "FAULT" for verdict, _, _ in findings)
    print(f"faults to fix: {faults}" if faults else "all is well")
    if args.report:
        lines = (
            f"{v:5}  {name}: {x if v == 'ok' else without_names(x)}" for v, name, x in findings
        )
        write_report(args.report, lines)
        print(f"wrote {args.report}")
    return int(faults > 0)


class MissingOptional(UserError):
    """An error for something that Hairpin can work without. It is a note, not a fault."""


def _findings(check: Callable[[], Iterator[str]]) -> Iterator[tuple[str, str]]:
    """Run a check, and yield (verdict, text) for each result. Verdicts are ok, note and FAULT."""
    try:
        for text in check():
            yield "ok", text
    except MissingOptional as error:
        yield "note", str(error)
    except UserError as error:
        yield "FAULT", str(error)
    except (ImportError, OSError) as error:
        yield "FAULT", library_problem(error)


def _midi() -> Iterator[str]:
    """Yield lines that name the working MIDI back end and its ports."""
    from ..bridge.common.midi.backends import compiled_apis, working_backend
    from ..bridge.common.midi.ports import stable_name

    backend, listed = working_backend()
    yield f"back end {backend.name} (of {', '.join(compiled_apis())})"
    for kind, names in zip(("inputs", "outputs"), listed, strict=True):
        yield f"{kind}: {', '.join(map(stable_name, names)) or 'none'}"


def _models() -> Iterator[str]:
    """Load and run each installed model on the CPU, and yield a line for each."""
    from ..model.runtime.catalog import SHIPPED, find_model, model_names
    from ..model.runtime.devices import performer_on

    for name in model_names():
        performer_on(find_model(name), "cpu").warm_up()
        yield f"{name if name in SHIPPED else 'one of yours'} loads and answers"


def _devices() -> Iterator[str]:
    """Yield the devices that torch sees, and try a GPU. Raise if one cannot be used."""
    import torch

    from ..model.runtime.devices import verdicts_folder, visible_gpu
    from .benchmarks.inference import cached_step

    shutil.rmtree(verdicts_folder(), ignore_errors=True)  # a card or its driver may have changed
    yield f"torch {torch.__version__} sees cpu{f' and {gpu}' if (gpu := visible_gpu()) else ''}"
    if gpu:
        try:
            (wanted, cpu_ms), (found, gpu_ms) = cached_step("cpu"), cached_step(gpu)
        except RuntimeError as error:
            raise UserError(f"{gpu} fails ({error!r:.120}); use --device cpu") from None
        if not (gap := abs(found - wanted).max()) < _LARGEST_GAP:
            raise UserError(f"{gpu} differs from the CPU by {gap:.2g}; use --device cpu")
        times = f"{gpu_ms:.2f} ms on {gpu} and {cpu_ms:.2f} ms on the CPU"
        yield f"the cached step takes {times}, and they agree within {gap:.0e}"
    elif tool := shutil.which("nvidia-smi"):
        cards = subprocess.run([tool, "-L"], capture_output=True, text=True, check=False).stdout
        if cards.startswith("GPU"):
            remedy = "update the NVIDIA driver"
            if not torch.version.cuda:
                build = f"torch=={torch.__version__.partition('+')[0]} --torch-backend auto"
                run = f'"{sys.executable}" -m' if " " in sys.executable else f"{sys.executable} -m"
                remedy = f"run: {run} pip install uv, and then: {run} uv pip install"
                remedy += f" --reinstall-package torch {build}"
            card = cards.partition(" (UUID")[0].strip()
            raise MissingOptional(
                f"torch cannot see {card}, so the CPU plays; to use the card, {remedy}"
            )


def _bridge(port: int) -> Iterator[str]:
    """Test the bridge on `port`, or a temporary one if none is running, and yield the results."""
    from ..bridge.client import Client
    from ..bridge.common.osc import packets as osc
    from ..bridge.launch import PrivateBridge

    client = Client(port)
    if client.whole_state():
        yield f"running, on OSC port {port}"
        yield from _round_trips(client)
        return
    try:
        osc.listen(osc.HOST, port).close()
    except OSError:
        raise UserError(
            f"another program holds OSC port {port}; quit it, or choose another --osc-port"
        ) from None
    yield f"not running; OSC port {port} is free"
    with PrivateBridge(port=port):
        yield from _round_trips(client)


def _round_trips(client: "Client") -> Iterator[str]:
    """Check that the bridge draws a curve and passes a MIDI test note, and yield the results."""
    state = client.whole_state()[0]
    client.send("/phrase", "doctor", 1, 0.0, 2.0, 60, 80)
    _wait_until(
        lambda: "/curve" in dict(client.receive(0.1)), "the model draws no curve; restart Hairpin"
    )
    yield f"the model drew a curve on {state['device']}"
    if state["problem"]:
        # On Windows the ports come from loopMIDI, and files and REAPER's scripts need none.
        raise (MissingOptional if sys.platform == "win32" else UserError)(state["problem"])
    if state["midi-in"] or state["midi-out"] or not state["midi-open"]:
        yield "it does not use its own MIDI ports, so no test note is sent"
        return
    from ..bridge.common.midi.ports import IN_NAME, OUT_NAME, connected

    with connected(IN_NAME, OUT_NAME) as (midi_out, midi_in):
        began = time.perf_counter()
        midi_out.send_message(_TEST_NOTE)
        remedy = "the test note did not come back; restart Hairpin, without --curve-only"
        _wait_until(lambda: (midi_in.get_message() or [None])[0] == _TEST_NOTE, remedy)
        yield f"a test note went round the loop in {1000 * (time.perf_counter() - began):.0f} ms"


def _wait_until(has_happened: Callable[[], bool], error_message: str) -> None:
    """Poll until `has_happened()` is true. Raise a UserError after a minute."""
    until_s = time.monotonic() + _TIMEOUT_S
    while not has_happened():
        if time.monotonic() > until_s:
            raise UserError(error_message)
        time.sleep(0.0005)


def _panel() -> Iterator[str]:
    """Check that Qt loads and has a display, and yield a line that says so."""
    from .panel import require_qt

    try:
        require_qt()
        from ..gui.app import require_display

        require_display()
    except UserError as error:
        raise MissingOptional(error) from None
    yield f"Qt loads{'' if sys.platform != 'linux' else ', and there is a display'}"


def _sound() -> Iterator[str]:
    """Check for FluidSynth and a SoundFont, and yield a line that names the SoundFont."""
    from ..model.files.synth import find_font

    try:
        font = find_font()
    except UserError as error:
        raise MissingOptional(error) from None
    presets = "the expressive" if font.is_expressive else "plain"
    yield f"FluidSynth, with {presets} presets of {font.path.name}"
