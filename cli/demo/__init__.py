"""`hairpin demo` plays a bundled piece through the real bridge, with the panel open."""

import argparse
from pathlib import Path

from ..panel import require_qt


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--soundfont", type=Path, metavar="FILE", help="a General MIDI SoundFont")


def run(args: argparse.Namespace) -> None:
    """Loop the demo piece and show the panel, until the panel is closed."""
    require_qt()
    from ...gui.app import run_panel, start_qt
    from ...gui.panel import Panel
    from .piece import TITLE
    from .playback import Demo

    app, demo = start_qt(), Demo(args.soundfont)

    def advice() -> str:
        """Return the status line's text: the title, then a tip or why there is no sound."""
        if demo.no_sound_reason:
            return f"{TITLE}. No sound: {demo.no_sound_reason}."
        return f"{TITLE}. The second time round comes from memory."

    try:
        print(f"playing {TITLE} on OSC port {demo.port}; close the panel to end", flush=True)
        run_panel(app, Panel(demo.port, advice=advice), None)
    finally:
        demo.close()
