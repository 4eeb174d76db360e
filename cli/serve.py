"""hairpin serve: the bridge, with no window."""

import argparse
import os
from functools import partial
from typing import TYPE_CHECKING

from ..bridge.limits import PORT_PAIRS
from ..model.errors import UserError
from .flags import (
    add_cue,
    add_model,
    add_osc_port,
    add_settings,
    given_settings,
    number,
    settings_from,
    warn,
)

if TYPE_CHECKING:
    from ..bridge.server import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_cue(parser, "open this cue, or start it, and save it as you work")
    add = parser.add_argument
    add("--lookahead", metavar="TIME", help="500ms, 2beats or 1bar (0; 1bar for the paper's model)")
    add("--no-memory", action="store_true", help="do not remember earlier passes")
    add("--tempo", default="120", metavar="BPM", help="until the host sends one (default 120)")
    add("--meter", default="4/4", metavar="N/D", help="until the host sends one (default 4/4)")
    add("--curve-only", action="store_true", help="send the curve without the notes")
    add = parser.add_argument_group("ports").add_argument
    add("--ports", type=number(int, 1, PORT_PAIRS), metavar="N", help="pairs of virtual MIDI ports")
    for flag, kind in (("--midi-in", "input"), ("--midi-out", "output")):
        add(
            flag,
            action="append",
            default=[],
            metavar="NAME",
            help=f"an existing {kind} (repeatable)",
        )
    add("--no-midi", action="store_true", help="run OSC alone")
    add("--osc-host", default="127.0.0.1", metavar="ADDRESS", help="open OSC to a network")
    add("--reply-port", type=number(int, 1, 65535), default=7431, metavar="N", help="default 7431")
    add_osc_port(parser)
    add_settings(parser)


def run(args: argparse.Namespace) -> None:
    _use_one_thread()
    from ..bridge.heap import share_one_heap
    from ..model.runtime.catalog import ModelFile, find_model
    from ..model.runtime.process import ModelProcess

    share_one_heap()
    # The model is the slowest to start, so the likely one loads while the rest does.
    likely = find_model(args.model)
    early = [ModelProcess(likely, args.device)]

    def start_model(file: ModelFile) -> ModelProcess:
        if early and file != likely:
            early.pop().stop()
        return early.pop() if early else ModelProcess(file, args.device)

    try:
        options = options_from(args)
        from ..bridge.server import Server

        Server(options, start_model, partial(print, flush=True), warn).run()
    finally:
        for process in early:
            process.stop(wait=True)


def _use_one_thread() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin as numpy loads


def options_from(args: argparse.Namespace) -> "Options":
    _use_one_thread()
    from ..bridge.live.lookahead import Lookahead
    from ..bridge.live.transport import parse_meter, parse_tempo
    from ..bridge.server import Options

    if max(len(args.midi_in), len(args.midi_out)) > PORT_PAIRS:
        raise UserError(f"too many MIDI ports; open {PORT_PAIRS} pairs at most")
    settings_from(args)
    return Options(
        values=given_settings(args) | ({"memory": 0} if args.no_memory else {}),
        cue=args.cue,
        model=args.model,
        lookahead=None if args.lookahead is None else Lookahead.parse(args.lookahead),
        tempo=parse_tempo(args.tempo),
        meter=parse_meter(args.meter),
        curve_only=args.curve_only,
        midi=not args.no_midi,
        pairs=args.ports,
        inputs=tuple(args.midi_in),
        outputs=tuple(args.midi_out),
        osc_host=args.osc_host,
        osc_port=args.osc_port,
        reply_port=args.reply_port,
    )
