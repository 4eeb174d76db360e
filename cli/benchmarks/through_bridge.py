"""Benchmarks a real `hairpin serve` process: latency, load, idle cost and start-up time."""

import contextlib
import math
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import psutil
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message import OscMessage

from ...bridge.client import Client
from ...bridge.common.midi import ports
from ...bridge.common.osc import packets as osc
from ...bridge.launch import PrivateBridge, free_port, hairpin_command
from ...model.errors import UserError
from . import echo
from .report import BenchmarkRow
from .scripts import ALL_LANES, RoundTrip, echo_command, looped, orchestra, play, running, timing

_CHORD_GAP_S = 0.22
_LAP_S = 2.0


def _has_midi() -> bool:
    """Return whether a MIDI back end works on this machine."""
    with contextlib.suppress(UserError):
        return bool(ports.working_backend())
    return False


def note_latency(flags: list[str], seconds: float) -> Iterator[BenchmarkRow]:
    """Yield rows with the latency that the bridge adds to notes over an echo, by OSC and MIDI."""
    for transport in ("OSC", "MIDI"):
        measure = f"A note through the bridge, {transport}, 16 channels looping, panel open"
        if transport == "MIDI" and not _has_midi():
            yield BenchmarkRow(measure, "not measured: no MIDI back end runs")
            continue
        with contextlib.ExitStack() as stack:
            bridge = stack.enter_context(
                PrivateBridge(*flags, *ALL_LANES, *["--no-midi"] * (transport == "OSC"))
            )
            screen = {} if "DISPLAY" in os.environ else {"QT_QPA_PLATFORM": "offscreen"}
            panel = hairpin_command("--osc-port", str(bridge.port))
            stack.callback(stack.enter_context(running(panel, False, env=os.environ | screen)).kill)
            if transport == "OSC":
                stack.enter_context(running(echo_command(echo_port := free_port())))
                paths = [RoundTrip.by_osc(bridge.client), RoundTrip.by_osc(Client(echo_port))]
            else:
                stack.enter_context(running(echo_command("midi")))
                names = (ports.IN_NAME, ports.OUT_NAME), (echo.IN_NAME, echo.OUT_NAME)
                paths = [
                    RoundTrip.by_midi([stack.enter_context(ports.connected(*n))]) for n in names
                ]
            time.sleep(4)  # the panel is opening
            bridge.client.send("/tempo", 120)
            bridge.client.send("/play")
            play(looped(orchestra(16, _LAP_S - 0.25), _LAP_S, math.ceil(seconds / _LAP_S)), paths)
        ours, bare = (path.percentiles_ms(50, 99) for path in paths)
        added = ours - bare
        result = "{:+.2f} ms median, {:+.2f} ms p99 (echo: {:.2f}, {:.2f})".format(*added, *bare)
        is_met = added[0] <= 0.2 and added[1] <= 1 and not paths[0].lost
        yield BenchmarkRow(measure, result, "+0.2 ms, +1 ms", is_met)
        ours, bare = (path.percentiles_ms(50, kind="downbeat") for path in paths)
        result = f"{ours[0] - bare[0]:+.2f} ms median"
        yield BenchmarkRow(
            f"The first note after a jump, {transport}", result, "+1 ms", ours[0] - bare[0] <= 1
        )


def behind_large_packets(flags: list[str], seconds: float) -> Iterator[BenchmarkRow]:
    """Yield rows with the latency, over an echo, of notes that each follow a packet of 60 kB."""
    phrase = osc.encode("/phrase", 1, 1, *[0.0, 1.0, 60, 80] * 2990)  # read whole, then refused
    bundle = OscBundleBuilder(IMMEDIATELY)
    for _ in range(2140):
        bundle.add_content(OscMessage(osc.encode("/undo", 0)))
    with (
        PrivateBridge(*flags, *ALL_LANES, "--no-midi") as bridge,
        running(echo_command(echo_port := free_port())),
    ):
        for what, sender, packet in (
            ("its sender's phrase", bridge.client, phrase),
            ("another sender's bundle", Client(bridge.port), bundle.build().dgram),
        ):
            sender.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**17)  # for macOS
            path = RoundTrip.by_osc(bridge.client, partial(sender.send_packet, packet))
            play(orchestra(1, seconds), [bare := RoundTrip.by_osc(Client(echo_port)), path])
            added = path.percentiles_ms(50, 99) - bare.percentiles_ms(50, 99)
            result = "{:+.2f} ms median, {:+.2f} ms p99".format(*added)
            is_met = added[0] <= 0.5 and not path.lost
            yield BenchmarkRow(f"A note right behind {what} of 60 kB", result, "+0.5 ms", is_met)


def planning(flags: list[str], seconds: float) -> Iterator[BenchmarkRow]:
    """Yield rows with the median time from a note to its plan, on 1 and on 16 channels."""
    rng = np.random.default_rng(0)
    with PrivateBridge(*flags, *ALL_LANES, "--no-midi", "--no-memory") as bridge:
        for channels, what in ((1, "one channel"), (16, "a chord on 16 channels")):
            waits_ms = []
            for pitch in rng.integers(55, 80, round(seconds / _CHORD_GAP_S)).tolist():
                for velocity in (80, 0):
                    for channel in range(1, channels + 1):
                        bridge.client.send("/note", pitch, velocity, channel)
                    time.sleep(_CHORD_GAP_S / 2)
                waits_ms.append(timing(bridge.client).plan_waits_ms.max(initial=0))
            result = f"{np.median(waits_ms):.1f} ms median"
            yield BenchmarkRow(f"Note in to plan ready, {what}", result)


def whole_orchestra(flags: list[str], seconds: float) -> Iterator[BenchmarkRow]:
    """Yield a row with the lost notes, worst delay and planning time when 128 channels play."""
    has_midi = _has_midi()
    with contextlib.ExitStack() as stack:
        client = stack.enter_context(
            PrivateBridge(*flags, *ALL_LANES, "--ports", "8", *["--no-midi"] * (not has_midi))
        ).client
        path = RoundTrip.by_osc(client)
        if has_midi:
            names = [
                [ports.virtual_name(n, i) for n in (ports.IN_NAME, ports.OUT_NAME)]
                for i in range(8)
            ]
            path = RoundTrip.by_midi(
                [stack.enter_context(ports.connected(*pair)) for pair in names]
            )
        play(orchestra(128, seconds), [path])
        plan_ms = float(np.percentile(timing(client).plan_waits_ms, 99))
    median, worst = path.percentiles_ms(50, 100)
    yield BenchmarkRow(
        f"128 channels over 8 ports, {'MIDI' if has_midi else 'OSC'}, 4 notes a second each",
        f"{path.lost} lost; the slowest {worst - median:.1f} ms over the median;"
        f" plans p99 {plan_ms:.0f} ms",
        "none lost or 10 ms late; 50 ms",
        not path.lost and worst - median <= 10 and plan_ms <= 50,
    )


def lateness(flags: list[str], seconds: float) -> Iterator[BenchmarkRow]:
    """Yield a row with how late notes and CCs come out, beyond a look-ahead of 500 ms."""
    notes = orchestra(16, seconds)
    controls = [(time_s + 0.005, ("/cc", m[1], 7, m[3])) for time_s, m in notes[::4]]
    with PrivateBridge(*flags, *ALL_LANES, "--no-midi", "--lookahead", "500ms") as bridge:
        play([*notes, *controls], [path := RoundTrip.by_osc(bridge.client)], tail_s=1)
    late = [path.percentiles_ms(99, kind=kind)[0] - 500 for kind in ("/note", "/cc")]
    result = "notes {:.2f} ms, CC {:.2f} ms, p99".format(*late)
    yield BenchmarkRow(
        "Lateness with 500 ms of look-ahead, 16 channels", result, "2 ms", max(late) <= 2
    )


def idle_cost(flags: list[str], seconds: float) -> Iterator[BenchmarkRow]:
    """Yield a row with the CPU and memory that the bridge's processes use while idle."""
    with PrivateBridge(*flags, *["--no-midi"] * (not _has_midi())) as bridge:
        play(orchestra(16, 2), [RoundTrip.by_osc(bridge.client)])
        time.sleep(3 * seconds)
        parent = psutil.Process(bridge.process.pid)
        processes = [parent, *parent.children()]
        before_s = sum(sum(each.cpu_times()[:2]) for each in processes)
        time.sleep(seconds)
        share = (sum(sum(each.cpu_times()[:2]) for each in processes) - before_s) / seconds
        megabytes = sum(each.memory_info().rss for each in processes) / 1e6
    result = f"{share:.1%} of a core, {megabytes:.0f} MB"
    is_met = share < 0.03 and megabytes < 600
    yield BenchmarkRow(
        f"Idle, after {3 * seconds:.0f} s with no input", result, "3%, 600 MB", is_met
    )


def start_up_times(flags: list[str]) -> Iterator[BenchmarkRow]:
    """Yield a row with the time until --help ends, a new bridge passes notes, and it is ready."""
    times_s = []
    for _ in range(5):
        began = time.perf_counter()
        subprocess.run(hairpin_command("--help"), capture_output=True, check=True)
        times_s.append(time.perf_counter() - began)
    help_s, began = float(np.median(times_s)), time.perf_counter()
    with PrivateBridge(*flags, *["--no-midi"] * (not _has_midi()), wait=False) as bridge:
        while "/note" not in dict(bridge.client.receive(0.01)) and bridge.process.poll() is None:
            bridge.client.send("/note", 60, 0)
        note_s = time.perf_counter() - began
        bridge.wait_until_ready()
        ready_s = time.perf_counter() - began
    result = f"--help {help_s:.2f} s; notes pass at {note_s:.2f} s; ready at {ready_s:.1f} s"
    yield BenchmarkRow("Start", result, "0.3 s; 1 s", help_s <= 0.3 and note_s <= 1)
