"""`hairpin reaper` answers the requests of the REAPER scripts, which run it themselves."""

import argparse
import os
import time
from pathlib import Path

from ..bridge.client import Client
from ..bridge.launch import Launcher
from ..bridge.service.reaper import mailbox, reaper_requests
from ..model.errors import UserError
from .flags import add_osc_port, warn

_TIMEOUT_S = 25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", choices=("route", "draw", "write", "restore", "start"))
    parser.add_argument("mailbox", type=Path, help="the folder of the scripts' messages")
    parser.add_argument("--home", help="Hairpin's folder, as it was when they were installed")
    add_osc_port(parser)


def run(args: argparse.Namespace) -> None:
    """Do a script's job, and write any answer or error to its mailbox."""
    if args.home:
        os.environ["HAIRPIN_HOME"] = args.home  # for the bridge that this may start, too
    try:
        if args.job == "start":
            return _start_bridge(args.osc_port, args.mailbox / mailbox.TO_BRIDGE)
        _, request = mailbox.collect(args.mailbox / "request")
        if args.job == "route":
            answer = list(reaper_requests.route(Client(args.osc_port), request))
        elif args.job == "restore":
            answer = list(reaper_requests.restore_velocities(request))
        else:
            job = reaper_requests.draw if args.job == "draw" else reaper_requests.write_velocities
            answer = list(job(Client(args.osc_port), request, _load_performer))
    except UserError as error:
        answer = [mailbox.error_row(error)]
    mailbox.post(args.mailbox / (mailbox.TO_SCRIPT if args.job == "start" else "answer"), answer)


def _start_bridge(port: int, message_file: Path) -> None:
    """Start a bridge if none runs, and wait until it collects the script's message, or time out."""
    launcher = Launcher(["--osc-port", str(port)])
    if not Client(port).whole_state():
        launcher.start()
    until_s = time.monotonic() + _TIMEOUT_S
    while message_file.exists():
        # A bridge that is still starting holds the port, and does not answer yet.
        error, is_late = launcher.exit_error(), time.monotonic() > until_s
        if error and (is_late or "is in use" not in error):
            raise UserError(error)
        if is_late:
            return
        time.sleep(0.05)


def _load_performer(model: str) -> reaper_requests.Perform:
    """Load the named model on the CPU, and return its `perform` function."""
    from ..model.runtime.catalog import find_model
    from ..model.runtime.devices import chosen_performer

    # REAPER waits, and a GPU takes seconds to start.
    return chosen_performer(find_model(model), "cpu", warn).perform
