"""`hairpin serve` runs the bridge with no window."""

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..bridge.common.limits import PORT_PAIRS
from ..model.errors import UserError
from ..model.music.settings import parse_switch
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
    from ..bridge.notes.server import Options


_MODEL, _SERVICE = "hairpin.model.runtime.worker", "hairpin.bridge.service"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_cue(parser, "open this cue, or start it, and save it as you work")
    add = parser.add_argument
    add("--open", type=Path, metavar="FILE", help="steer this file over OSC")
    add("--lookahead", metavar="TIME", help="500ms, 2beats or 1bar (0; 1bar for the paper's model)")
    add("--sent-early", metavar="on|off", help="the track is sent early by the look-ahead (on)")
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
    add("--keep-no-notes", action="store_true", help=argparse.SUPPRESS)  # for Hairpin's own bridges
    add_osc_port(parser)
    add_settings(parser)


def run(args: argparse.Namespace) -> None:
    """Start the model and service processes, and run the note process until it quits."""
    from ..model.runtime.child import Child

    # The child processes are slow to start, so they load while this process does.
    started = [Child(_MODEL), Child(_SERVICE)]
    prestarted = dict(zip((_MODEL, _SERVICE), started, strict=True))

    def start(module: str) -> Child:
        """Return the process already started for `module` the first time, and a new one later."""
        started.append(prestarted.pop(module) if module in prestarted else Child(module))
        del started[:-8]
        return started[-1]

    try:
        options = options_from(args)
        from ..bridge.notes.server import Server

        say = partial(print, flush=True)
        Server(options, partial(start, _MODEL), partial(start, _SERVICE), say, warn).run()
    finally:
        for process in started:
            process.stop()
            process.last_messages()


def options_from(args: argparse.Namespace) -> "Options":
    """Check the command line's arguments, and return them as the server's options."""
    from ..bridge.common.clock.lookahead import Lookahead
    from ..bridge.common.clock.transport import parse_meter, parse_tempo
    from ..bridge.notes.server import Options
    from ..model.runtime.catalog import find_model

    if max(len(args.midi_in), len(args.midi_out)) > PORT_PAIRS:
        raise UserError(f"too many MIDI ports; open {PORT_PAIRS} pairs at most")
    settings_from(args)
    ports = {"pairs": args.ports, "inputs": tuple(args.midi_in), "outputs": tuple(args.midi_out)}
    flags = {
        "values": given_settings(args) | ({"memory": 0} if args.no_memory else {}),
        "model": find_model(args.model).reference if args.model else None,
        "lookahead": None if args.lookahead is None else Lookahead.parse(args.lookahead),
        "is_sent_early": args.sent_early and parse_switch("--sent-early", args.sent_early),
        "ports": {name: value for name, value in ports.items() if value},
    }
    return Options(
        flags=flags,
        cue=args.cue,
        opened=args.open and args.open.absolute(),
        keeps_unsaved=not args.keep_no_notes,
        device=args.device,
        tempo=parse_tempo(args.tempo),
        meter=parse_meter(args.meter),
        curve_only=args.curve_only,
        midi=not args.no_midi,
        osc_host=args.osc_host,
        osc_port=args.osc_port,
        reply_port=args.reply_port,
    )
