"""The panel's end: the bridge's piece, kept up to date by a thread of its own. It needs no Qt."""

import contextlib
import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ...model.errors import UserError
from ...model.files.stored import MALFORMED
from ...model.music.direction import Direction
from ...model.music.steering import Steering
from ..client import Client
from ..osc import packets as osc
from .audition import Timed, stored_events
from .edits import Difference
from .score import Reader, Score, record_of, tree_of
from .stream import Chunk, Stream

__all__ = ["Score", "ScoreClient"]

_SPEAK_EVERY_S = 0.25
_WANTED_S = 2.0  # the score is fetched for this long after it was last read
_PATIENCE_S = 5.0
_POSITION_S = 0.2  # a position that is not renewed means that the playing has stopped
_MOST_RECORD_BYTES = 2**28

Edit = Callable[[Direction], Direction]


class ScoreClient:
    def __init__(self, port: int = osc.PORT) -> None:
        self.errors: deque[str] = deque(maxlen=20)  # for the user
        self._client, self._score = Client(port), Score()
        self._state = threading.Condition()
        self._wanted_s = self._spoke_s = self._position_s = -math.inf
        self._position: list[Any] = ["", "", 120.0]
        self._is_closed = False
        self._begin()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _begin(self) -> None:
        self._token, self._heard_s = random.SystemRandom().getrandbits(31), time.monotonic()
        self._stream, self._reader = Stream(_MOST_RECORD_BYTES), Reader()
        self._edits = 0
        self._pending: dict[int, Edit | None] = {}  # by number: those that the score lacks yet

    @property
    def score(self) -> Score:
        """The newest that has arrived whole, with this client's edits already in its direction."""
        was_wanted, self._wanted_s = self._is_wanted, time.monotonic()
        if not was_wanted:
            with self._state:
                self._speak(always=True)
        return self._score

    @property
    def _is_wanted(self) -> bool:
        return time.monotonic() - self._wanted_s < _WANTED_S

    def current(self, timeout_s: float = 10.0) -> Score:
        """Waits until all that was played and edited so far has its curves."""
        until_s = time.monotonic() + timeout_s
        with self._state:
            self._send({"kind": "gather"})
            number, token = self._edits, self._token
            while self._token != token or number in self._pending:
                if self._token != token:  # the bridge was restarted
                    self._send({"kind": "gather"})
                    number, token = self._edits, self._token
                if time.monotonic() > until_s:
                    raise UserError("the bridge has not finished the curves; try again")
                self._wanted_s = time.monotonic()
                self._state.wait(0.1)
            return self._score

    def steer(self, steering: Steering, gesture: object = "") -> None:
        """One step to undo. Calls in a row that name the same gesture are one together."""
        with self._state:
            difference = Difference.between(self._score.direction.steering, steering)
            self._send(
                {"kind": "steer", "difference": difference.stored(), "gesture": str(gesture or "")},
                lambda direction: direction.steered(difference.applied_to(direction.steering)),
            )

    def change(self, values: Mapping[str, object], track_ids: Iterable[str] | None = None) -> None:
        """Those tracks' settings, or else the defaults and every track's."""
        values, ids = dict(values), None if track_ids is None else list(track_ids)
        edit = {"kind": "change", "values": values, "tracks": ids}
        self._send(edit, lambda direction: direction.changed(values, ids))

    def undo(self) -> None:
        self._send({"kind": "undo"})

    def redo(self) -> None:
        self._send({"kind": "redo"})

    def show(self, hosted: bool) -> None:
        """The hosted project, or the routed channels."""
        self._send({"kind": "show", "hosted": hosted})

    def play(self, events: Iterable[Timed]) -> None:
        self._send({"kind": "play", "events": stored_events(events)})
        self._position, self._position_s = ["", 0.0, 120.0], time.monotonic() + _POSITION_S

    def stop_playing(self) -> None:
        self._send({"kind": "stop"})

    @property
    def position_beats(self) -> float | None:
        """Where the host is in the song. None while it is stopped, or does not say."""
        (beats, _, bpm), since_s = self._position, time.monotonic() - self._position_s
        return beats + since_s * bpm / 60 if beats != "" and since_s < _POSITION_S else None

    @property
    def played_s(self) -> float | None:
        """How far `play` has got. None once it is over."""
        played_s, since_s = self._position[1], max(time.monotonic() - self._position_s, 0)
        return played_s + since_s if played_s != "" and since_s < _POSITION_S else None

    def close(self) -> None:
        """Edits that are still on their way are delivered first."""
        with self._state:
            if self.played_s is not None:
                self.stop_playing()
            self._state.wait_for(lambda: not self._stream.is_sending, 1.0)
            self._is_closed = True
        self._thread.join()
        self._client.close()

    def _send(self, edit: dict[str, Any], effect: Edit | None = None) -> None:
        with self._state:
            score = self._score
            direction = effect(score.direction) if effect else score.direction  # it may refuse
            meant_for = score[:2] if self._stream.received else None  # none has been seen yet
            self._stream.write(record_of(edit | {"of": meant_for}))
            self._edits += 1
            self._pending[self._edits] = effect
            self._wanted_s = time.monotonic()
            self._score = score._replace(direction=direction, is_current=False)
            self._speak()

    def _run(self) -> None:
        while not self._is_closed:
            messages = self._client.receive(0.02 if self._is_wanted else 0.1)
            with self._state:
                records = [record for message in messages if (record := self._hear(*message))]
                if time.monotonic() - self._heard_s > _PATIENCE_S:
                    self._start_again()
                self._speak(always=any(len(values) > 3 for _, values in messages))
                reader = self._reader
                self._state.notify_all()
            for record in records:  # the bridge is already sending the next
                try:
                    if "error" in (tree := tree_of(record)):
                        self.errors.append(tree["error"])
                    elif reader.read(tree):
                        self._show_what_came()
                except MALFORMED:
                    self.errors.append("the bridge's piece cannot be read; restart the bridge")

    def _hear(self, address: str, values: list[Any]) -> list[bytes] | None:
        now_s = time.monotonic()
        match address, values:
            case "/score/part", [self._token, received, *chunk]:
                self._heard_s = now_s
                self._stream.confirm(now_s, received)
                return self._stream.hear(Chunk(*chunk)) if chunk else None
            case "/score/unknown", [self._token]:
                self._start_again()
            case "/score/position", [_, _, _]:
                self._position, self._position_s = values, now_s
        return None

    def _start_again(self) -> None:
        if any(self._pending.values()) and self._stream.is_sending:
            self.errors.append("the bridge went away, so your last edit was not made")
        self._begin()
        self._score = self._score._replace(is_current=False)

    def _speak(self, always: bool = False) -> None:
        now_s = time.monotonic()
        head = "/score", self._token, self._stream.received, int(self._is_wanted)
        chunks: list[Any] = list(self._stream.due(now_s))
        for chunk in chunks or [()] * (always or now_s - self._spoke_s >= _SPEAK_EVERY_S):
            self._client.send(*head, *chunk)
            self._spoke_s = now_s

    def _show_what_came(self) -> None:
        with self._state:
            score, done = self._reader.score, self._reader.edits_done
            self._pending = {n: effect for n, effect in self._pending.items() if n > done}
            direction = score.direction
            for effect in filter(None, self._pending.values()):
                with contextlib.suppress(UserError):  # the bridge will refuse it too, and say so
                    direction = effect(direction)
            is_current = score.is_current and not self._pending
            self._score = score._replace(direction=direction, is_current=is_current)
            self._state.notify_all()
