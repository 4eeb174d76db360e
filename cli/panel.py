"""`hairpin panel`, the default command, opens the panel and starts the bridge if needed."""

import argparse
from pathlib import Path

from ..model.errors import UserError
from . import serve
from .flags import warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="FILE", help="open it in the score view"
    )
    serve.add_arguments(parser)


def require_qt() -> None:
    """Raise a UserError if PyQt6 cannot be imported."""
    try:
        import PyQt6.QtWidgets  # noqa: F401
    except ImportError as error:
        raise UserError(
            f"Qt will not load ({error}); install that library, or run 'hairpin serve'"
        ) from None


def run(args: argparse.Namespace) -> None:
    """Start the bridge unless one is running, then show the panel until it is closed."""
    given = serve.options_from(args).flags
    if args.file and not args.file.is_file():
        raise UserError(f"{args.file} does not exist; check the path")
    require_qt()
    from ..bridge.client import Client
    from ..bridge.launch import Launcher
    from ..bridge.service.documents.choices import Flags
    from ..gui.app import run_panel, start_qt
    from ..gui.panel import Panel

    words = [word for word in args.words if not args.file or Path(word) != args.file]
    app, launcher, client = start_qt(), Launcher(words), Client(args.osc_port)
    if not client.whole_state():
        launcher.start(args.cue)
    else:
        if args.cue:
            client.send("/cue", args.cue)
        flags = {word.partition("=")[0] for word in args.words if word.startswith("--")}
        if (unused := flags - {"--cue", "--osc-port"}) and not args.file:
            warn(f"the bridge runs already, so {', '.join(sorted(unused))} changes nothing")
    client.close()
    panel = Panel(args.osc_port, launcher)
    if args.file:
        panel.scores.open_file(args.file, Flags(**given))
    run_panel(app, panel, print)
