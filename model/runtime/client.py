"""Asks a bridge's model process for the curves of whole pieces."""

import contextlib
import time
from collections.abc import Collection

from ..curves.performance import Performance
from ..errors import UserError
from ..music.direction import Direction
from ..music.piece import Piece
from . import sockets
from .catalog import ModelFile
from .messages import MODEL_SOCKET

_START_PATIENCE_S = 200
_TRIES = 3  # a piece that brings the process down must not do so for ever


class ModelClient:
    """Each client has a thread of its own in the model process, so none waits for another."""

    def __init__(self, osc_port: int) -> None:
        self._osc_port = osc_port
        self._connection: sockets.Connection = None
        self._sent: tuple[sockets.Connection, Piece] | None = None  # a drag need not send it again

    def perform(
        self, file: ModelFile, piece: Piece, direction: Direction, only: Collection[str] = ()
    ) -> Performance:
        """Wait for the curves, through a restart of the model process if need be."""
        for _ in range(_TRIES):
            self._connection = self._connection or self._connect()
            try:
                is_known = self._sent == (self._connection, piece)
                sockets.send(self._connection, (file, None if is_known else piece, direction, only))
                self._sent = self._connection, piece
                performance = self._connection.recv()
            except sockets.GONE:
                self._connection = None
                continue
            if performance:
                return performance
            break
        raise UserError("the model failed on this music, which gets no whole curve; report it")

    def _connect(self) -> sockets.Connection:
        until_s = time.monotonic() + _START_PATIENCE_S
        while time.monotonic() < until_s:
            with contextlib.suppress(*sockets.GONE):
                return sockets.connect(self._osc_port, MODEL_SOCKET)
            time.sleep(0.05)
        raise UserError("the model process does not answer; run 'hairpin doctor'")
