"""Runs the model process. It ends when its input closes, so it never outlives its parent."""

import gc
import os
import sys
import threading
import traceback
from functools import lru_cache

from ..curves.performer import Performer
from ..errors import UserError
from ..music.examples import Example
from ..music.piece import Piece
from ..music.steering import Steering
from . import sockets
from .catalog import ModelFile, find_model
from .child import Parent
from .curve_messages import CurveConnection
from .devices import ChosenNetworks
from .messages import MODEL_SOCKET, Busy, Planned, Ready, UseModel, Warned
from .wakefulness import enable_precise_timing


class Worker:
    """Makes live plans on the main thread, and whole pieces on a thread for each client."""

    def __init__(self, parent: Parent, device: str) -> None:
        def load(file: ModelFile, _changed_ns: int) -> ChosenNetworks:
            """Load a model, or warn and load the default. `_changed_ns` is a cache key."""
            try:
                return ChosenNetworks(file, device, self._warn, live=True)
            except UserError as error:
                self._warn(f"{error}; the default model plays")
                return ChosenNetworks(find_model("default"), device, self._warn, live=True)

        self._parent, self._load, self._load_lock = parent, lru_cache(4)(load), threading.Lock()

    def _warn(self, text: str) -> None:
        self._parent.send(Warned(text))

    def _performer(self, file: ModelFile, last: Performer | None = None) -> Performer:
        """Return a performer for the file: `last`, with its caches, if its networks match."""
        with self._load_lock:
            networks = self._load(file, file.path.stat().st_mtime_ns if file.path.exists() else 0)
        if last and last.engine is networks:
            return last
        return Performer(networks, networks, networks.imitator)

    def plan(self) -> None:
        """Serve the parent until it closes: obey each `UseModel`, and answer each `PlanJob`."""
        steering, ready = Steering(), None
        examples: tuple[Example, ...] = ()
        for message in self._parent.messages():
            if isinstance(message, UseModel):
                performer, ready = self._performer(message.file), None
                performer.warm_up()
                gc.freeze()
            else:
                steering = message.steering or steering
                examples = examples if message.examples is None else message.examples
                self._parent.send(Planned(performer.plan(message.requests, steering, examples)))
                performer.catch_up()
            if ready != (ready := Ready(performer.engine.name, performer.engine.device)):
                self._parent.send(ready)

    def perform(self, connection: sockets.Connection) -> None:
        """Serve one client: answer each (model file, piece, direction, tracks) with a performance.

        A piece of None means the previous one. The answer is None if the model fails.
        """
        client, performer, piece = CurveConnection(connection), None, Piece()
        while True:
            file, new_piece, *arguments = client.recv()
            piece = new_piece or piece
            self._parent.send(Busy(1))
            try:
                performer = self._performer(file, performer)
                performance = performer.perform(piece, *arguments)
            except Exception:  # a failure on one piece must not stop the others being served
                traceback.print_exc()
                performance = None
            self._parent.send(Busy(-1))
            client.send(performance)


def main() -> None:
    """Wait for `ModelStart`, then serve whole pieces on the socket and live plans on the pipe."""
    parent = Parent()
    enable_precise_timing()
    if sys.platform != "win32":
        os.nice(8)  # a late plan is smoothed over, but a late note or a DAW dropout is audible
    if start := next(parent.messages(), None):
        worker = Worker(parent, start.device)
        sockets.serve(start.osc_port, MODEL_SOCKET, worker.perform)
        worker.plan()


if __name__ == "__main__":
    main()
    os._exit(0)  # a whole piece may be under way on another thread
