"""Sends messages that hold curves, without the curves that the other end has from the last one.

A performance is megabytes of curves, of which an edit changes few, and a drag only short spans.
"""

import io
import pickle
from typing import Any

import numpy as np

from ..music.curve import Curve
from .sockets import Connection

_Reference = int | tuple[int, bytes, bytes]  # a curve's number, with its points if it is new
_Curves = dict[int, Curve]


class CurveConnection:
    """Wraps one end of a connection. The other end must read every message through one too."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        # Those of the last message that held any. They are kept alive, so their ids stay theirs.
        self._sent: _Curves = {}
        self._received: _Curves = {}

    def send(self, message: object) -> None:
        pickler = _Pickler(content := io.BytesIO(), self._sent)
        pickler.dump(message)
        self._connection.send_bytes(content.getbuffer())
        self._sent = pickler.held or self._sent

    def recv(self) -> Any:
        unpickler = _Unpickler(self._connection.recv_bytes(), self._received)
        message = unpickler.load()
        self._received = unpickler.held or self._received
        return message


class _Pickler(pickle.Pickler):
    def __init__(self, content: io.BytesIO, known: _Curves) -> None:
        super().__init__(content, 5)  # the first protocol that does not copy arrays once more
        self.known, self.held = known, _Curves()

    def persistent_id(self, value: object) -> _Reference | None:
        if type(value) is not Curve:
            return None
        is_known, self.held[id(value)] = id(value) in self.known or id(value) in self.held, value
        if is_known:
            return id(value)
        times_s, values = np.asarray(value.times_s, float), np.asarray(value.values, float)
        return id(value), times_s.tobytes(), values.tobytes()


class _Unpickler(pickle.Unpickler):
    def __init__(self, content: bytes, known: _Curves) -> None:
        super().__init__(io.BytesIO(content))
        self.known, self.held = known, _Curves()

    def persistent_load(self, reference: _Reference) -> Curve:
        if not isinstance(reference, int):
            reference, times_s, values = reference
            self.held[reference] = Curve(np.frombuffer(times_s), np.frombuffer(values))
        elif reference not in self.held:
            self.held[reference] = self.known[reference]
        return self.held[reference]
