"""hairpin reaper: what the REAPER scripts call."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ..model.errors import UserError
from .flags import add_osc_port, warn

if TYPE_CHECKING:
    from ..bridge.hosts.reaper_requests import Perform

_PATIENCE_S = 25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", choices=("route", "draw", "start"))
    parser.add_argument("mailbox", type=Path, help="the folder of the scripts' letters")
    add_osc_port(parser)


def run(args: argparse.Namespace) -> None:
    from ..bridge.client import Client
    from ..bridge.hosts import mailbox, reaper_requests

    try:
        if args.job == "start":
            return _start_bridge(args.osc_port, args.mailbox / mailbox.TO_BRIDGE)
        _, request = mailbox.collect(args.mailbox / "request")
        if args.job == "route":
            answer = list(reaper_requests.route(Client(args.osc_port), request))
        else:
            answer = list(reaper_requests.draw(Client(args.osc_port), request, _load))
    except UserError as error:
        answer = [mailbox.error_row(error)]
    mailbox.post(args.mailbox / (mailbox.TO_SCRIPT if args.job == "start" else "answer"), answer)


def _start_bridge(port: int, letter: Path) -> None:
    """Returns once the script's letter has been collected."""
    from ..bridge.client import Client
    from ..bridge.launch import Launcher

    launcher = Launcher(["--osc-port", str(port)])
    if not Client(port).whole_state():
        launcher.start()
    until_s = time.monotonic() + _PATIENCE_S
    while letter.exists():
        # A bridge that is still starting holds the port, and does not answer yet.
        words, is_late = launcher.last_words(), time.monotonic() > until_s
        if words and (is_late or "is in use" not in words):
            raise UserError(words)
        if is_late:
            return
        time.sleep(0.05)


def _load(model: str) -> "Perform":
    from ..model.runtime.catalog import find_model
    from ..model.runtime.devices import chosen_performer

    # REAPER waits, and a GPU takes seconds to start.
    return chosen_performer(find_model(model), "cpu", warn).perform
