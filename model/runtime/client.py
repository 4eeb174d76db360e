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
from .curve_messages import CurveConnection
from .messages import MODEL_SOCKET

_START_TIMEOUT_S = 200
_TRIES = 3  # a piece that crashes the process must not be retried for ever


class ModelClient:
    """A connection to the model process, served there by a thread of its own."""

    def __init__(self, osc_port: int) -> None:
        self._osc_port = osc_port
        self._connection: CurveConnection | None = None
        self._sent: tuple[CurveConnection, Piece] | None = None  # so a piece is not resent

    def perform(
        self, file: ModelFile, piece: Piece, direction: Direction, only: Collection[str] = ()
    ) -> Performance:
        """Have the model process perform a piece, and wait for the result. Retry if it restarts."""
        for _ in range(_TRIES):
            self._connection = self._connection or self._connect()
            try:
                is_known = self._sent == (self._connection, piece)
                self._connection.send((file, None if is_known else piece, direction, only))
                self._sent = self._connection, piece
                performance = self._connection.recv()
            except sockets.GONE:
                self._connection = None
                continue
            if performance:
                return performance
            break
        raise UserError("the model failed on this music, which gets no whole curve; report it")

    def _connect(self) -> CurveConnection:
        """Connect to the model process, waiting for it to start. Raise UserError on timeout."""
        until_s = time.monotonic() + _START_TIMEOUT_S
        while time.monotonic() < until_s:
            with contextlib.suppress(*sockets.GONE):
                return CurveConnection(sockets.connect(self._osc_port, MODEL_SOCKET))
            time.sleep(0.05)
        raise UserError("the model process does not answer; run 'hairpin doctor'")
