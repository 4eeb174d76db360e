"""The model process. It ends when its input does, so it never outlives its owner."""

import gc
import os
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
from .devices import ChosenNetworks
from .messages import MODEL_SOCKET, Busy, Planned, Ready, Use, Warned
from .wakefulness import stay_awake


class Worker:
    """Makes live plans on the main thread, and whole pieces on a thread for each client."""

    def __init__(self, parent: Parent, device: str) -> None:
        def load(file: ModelFile, _changed_ns: int) -> ChosenNetworks:
            try:
                return ChosenNetworks(file, device, self._warn, live=True)
            except UserError as error:
                self._warn(f"{error}; the default model plays")
                return ChosenNetworks(find_model("default"), device, self._warn, live=True)

        self._parent, self._load, self._loading = parent, lru_cache(4)(load), threading.Lock()

    def _warn(self, text: str) -> None:
        self._parent.send(Warned(text))

    def _performer(self, file: ModelFile, last: Performer | None = None) -> Performer:
        """Return `last` if it has that file's networks, since it remembers its recent work."""
        with self._loading:
            networks = self._load(file, file.path.stat().st_mtime_ns if file.path.exists() else 0)
        return (
            last
            if last and last.engine is networks
            else Performer(networks, networks, networks.imitator)
        )

    def plan(self) -> None:
        steering, ready = Steering(), None
        examples: tuple[Example, ...] = ()
        for message in self._parent.messages():
            if isinstance(message, Use):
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

    def perform(self, client: sockets.Connection) -> None:
        """Answer each (model file, piece, direction, tracks) with its performance, or None.

        A piece of None is the one before.
        """
        performer, piece = None, Piece()
        while True:
            file, new_piece, *asked = client.recv()
            piece = new_piece or piece
            self._parent.send(Busy(1))
            try:
                performer = self._performer(file, performer)
                performance = performer.perform(piece, *asked)
            except Exception:  # one piece that trips the model must not cost others their curves
                traceback.print_exc()
                performance = None
            self._parent.send(Busy(-1))
            sockets.send(client, performance)


def main() -> None:
    parent = Parent()
    stay_awake()
    if hasattr(os, "nice"):
        os.nice(8)  # a late plan is glided over; a late note, or a gap in the DAW, is heard
    if start := next(parent.messages(), None):
        worker = Worker(parent, start.device)
        sockets.serve(start.osc_port, MODEL_SOCKET, worker.perform)
        worker.plan()


if __name__ == "__main__":
    main()
    os._exit(0)  # a whole piece may be under way on another thread
