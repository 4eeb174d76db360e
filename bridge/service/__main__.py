"""Runs the service's process, which saves and exits when its input ends."""

import os
import sys
import time
from functools import partial

from ...model.errors import UserError
from ...model.runtime import sockets
from ...model.runtime.child import Parent
from ...model.runtime.client import ModelClient
from ...model.runtime.wakefulness import enable_precise_timing
from ..common import messages
from .documents.workspace import in_background
from .panels import PANEL_SOCKET, serve_panel
from .reaper.watcher import Watcher
from .service import Service

_CHORES_EVERY_S = 1.0


def main() -> None:
    """Start the service, the REAPER watcher and the panel's socket, and handle messages."""
    parent = Parent()
    enable_precise_timing()
    if not (start := next(parent.messages(), None)):
        return
    try:
        service = Service(start, parent.send, partial(ModelClient, start.osc_port))
        watcher = Watcher(service.workspace, service.warn, start.osc_port)
        sockets.serve(start.osc_port, PANEL_SOCKET, partial(serve_panel, service, watcher.position))
    except (UserError, OSError) as error:
        parent.send(messages.WarnUser(str(error), is_fatal=True))
        return

    def do_chores() -> None:
        while True:
            time.sleep(_CHORES_EVERY_S)
            with service.shared.lock:
                service.do_chores()

    if sys.platform != "win32":
        os.nice(4)  # on Linux, the threads that start from here on
    in_background(do_chores)
    in_background(watcher.run)
    for message in parent.messages():
        service.hear(message)
    service.close()


if __name__ == "__main__":
    main()
    os._exit(0)  # other threads may be waiting for a model that has gone
