"""The bridge's end: it keeps each panel's copy of the score up to date, and takes its edits."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from itertools import islice
from typing import Any

from ...model.errors import UserError
from ...model.files.stored import MALFORMED
from .. import limits
from ..choices import Gesture
from ..osc import packets as osc
from ..osc.packets import Address
from ..session import Session
from ..tasks import Task, aside, start_aside
from .audition import Audition, events_from
from .edits import Difference
from .score import Writer, record_of, tree_of
from .stream import Chunk, Stream

_SILENT_S = 1.5  # a panel speaks four times a second. After this long, its playing stops.
_GONE_S = 30.0
_POSITION_EVERY_S = 0.05
_CHUNKS_A_TURN = 16


class _Peer:
    def __init__(self, address: Address) -> None:
        self.address, self.stream, self.writer = address, Stream(limits.EDIT_BYTES), Writer()
        self.heard_s = -math.inf
        self.wants_score = self.is_owed_an_answer = False
        self.edits_done = 0
        self.written: tuple[int, int] | None = None  # the revision, and `edits_done`
        self.writing: Future[None] | None = None


class ScoreService:
    def __init__(
        self, session: Session, send: Callable[[Address, bytes], None], changed: Callable[[], Task]
    ) -> None:
        """`changed` tells the patches of an edit."""
        self.audition = Audition(session.core.audition)
        self.hosted_position: Callable[[], tuple[float, float] | None] = lambda: None  # and bpm
        self._session, self._send, self._changed = session, send, changed
        self._peers: dict[int, _Peer] = {}  # by the token that each chose
        self._listener: _Peer | None = None  # whose selection is playing
        self._now_s = self._position_s = 0.0

    @property
    def is_used(self) -> bool:
        return any(peer.wants_score for peer in self._peers.values())

    @property
    def is_busy(self) -> bool:
        return self.audition.is_busy or any(
            (peer.writing or peer.stream.is_sending) and self._now_s - peer.heard_s < _SILENT_S
            for peer in self._peers.values()
        )

    def hear(self, now_s: float, sender: Address, values: tuple[Any, ...]) -> None:
        match values:
            case int(token), int(received), int(wants_score), *chunk:
                if chunk and list(map(type, chunk)) != [int, int, bytes]:
                    raise UserError("/score is the panel's own; see docs/osc.md")
            case _:
                raise UserError("/score is the panel's own; see docs/osc.md")
        if token not in self._peers:
            if received or (chunk and chunk[0]):  # it was talking to an earlier bridge
                self._send(sender, osc.encode("/score/unknown", token))
                return
            self._make_room()
            self._peers[token] = _Peer(sender)
        peer = self._peers[token]
        peer.heard_s, peer.wants_score = now_s, bool(wants_score)
        peer.is_owed_an_answer |= bool(chunk) or not peer.stream.is_sending
        peer.stream.confirm(now_s, received)
        has_room = len(self._session.tasks) < limits.WAITING_COMMANDS  # or it will be sent again
        if chunk and has_room and (record := peer.stream.hear(Chunk(*chunk))):
            self._session.tasks.add(self._edit(peer, record))

    def _make_room(self) -> None:
        if len(self._peers) >= limits.SUBSCRIBERS:
            token = min(self._peers, key=lambda token: self._peers[token].heard_s)
            if self._now_s - self._peers[token].heard_s < _SILENT_S:
                raise UserError(f"{limits.SUBSCRIBERS} panels are open already; close one")
            del self._peers[token]

    def _edit(self, peer: _Peer, record: list[bytes]) -> Task:
        try:
            yield from self._apply(peer, (yield from aside(_read_edit, record)))
        except MALFORMED as error:
            cause = str(error) if isinstance(error, UserError) else "an edit was not understood"
            peer.stream.write(record_of({"error": cause}))
        peer.edits_done += 1
        yield from self._changed()

    def _apply(self, peer: _Peer, edit: dict[str, Any]) -> Task:
        session, kind = self._session, edit["kind"]
        if kind == "play":
            if not session.ports.is_open:
                raise UserError("no MIDI port is open, so nothing can be played through one")
            self._listener = peer
            self.audition.start(self._now_s, edit["events"])
        elif kind == "stop":
            self.audition.stop()
        elif kind == "show":
            session.shows_hosted = bool(edit["hosted"])
        elif kind == "gather":
            yield from session.gather(session.shown)
        elif kind in ("undo", "redo"):
            getattr(session.shown, kind)()
        elif edit["of"] not in (None, list(session.score()[:2])):
            raise UserError("another piece came on show just then, so that edit was not made")
        elif kind == "steer":
            gesture = Gesture((peer, edit["gesture"]), False) if edit["gesture"] else Gesture()
            yield from session.shown.steer(edit["difference"].applied_to, gesture)
        else:
            values, ids = dict(edit["values"]), edit["tracks"]
            gesture = Gesture.of_settings(set(values), ids)
            yield from session.change_shown(values, ids, gesture)

    def advance(self, now_s: float) -> None:
        self._now_s = now_s
        if self._listener and now_s - self._listener.heard_s > _SILENT_S:
            self._listener = None
            self.audition.stop()
        self.audition.advance(now_s)
        if tells_position := now_s - self._position_s >= _POSITION_EVERY_S:
            self._position_s = now_s
        for token, peer in list(self._peers.items()):
            if now_s - peer.heard_s > _GONE_S:
                del self._peers[token]
            elif now_s - peer.heard_s <= _SILENT_S:
                self._write_score(peer)
                self._answer(token, peer)
                if tells_position and (peer.wants_score or peer is self._listener):
                    self._tell_position(peer)

    def _write_score(self, peer: _Peer) -> None:
        """The next one waits until the last has arrived, so a slow panel gets only the newest."""
        if peer.writing and peer.writing.done():
            written, peer.writing = peer.writing, None
            written.result()
        if peer.wants_score and not peer.writing and not peer.stream.is_sending:
            score, edits_done = self._session.score(), peer.edits_done

            def write() -> None:
                for record in peer.writer.records(score, edits_done):
                    peer.stream.write(record)

            if peer.written != (self._session.revision, edits_done):
                peer.written = (self._session.revision, edits_done)
                peer.writing = start_aside(write)

    def _answer(self, token: int, peer: _Peer) -> None:
        head = "/score/part", token, peer.stream.received
        for chunk in islice(peer.stream.due(self._now_s), _CHUNKS_A_TURN):
            self._send(peer.address, osc.encode(*head, *chunk))
        if peer.is_owed_an_answer:
            self._send(peer.address, osc.encode(*head))
            peer.is_owed_an_answer = False

    def _tell_position(self, peer: _Peer) -> None:
        core = self._session.core
        beats, bpm = core.position(), core.transport.bpm
        if self._session.score().is_hosted:
            beats, bpm = self.hosted_position() or (None, bpm)
        played_s = self.audition.played_s(self._now_s) if peer is self._listener else None
        if beats is not None or played_s is not None:
            places = ("" if place is None else float(place) for place in (beats, played_s))
            self._send(peer.address, osc.encode("/score/position", *places, float(bpm)))


def _read_edit(record: list[bytes]) -> dict[str, Any]:
    try:
        edit = tree_of(record)
    except RecursionError as error:
        raise ValueError from error
    if edit["kind"] == "steer":
        edit["difference"] = Difference.read(edit["difference"])
    elif edit["kind"] == "play":
        edit["events"] = events_from(edit["events"])
    elif edit["kind"] == "change" and edit["tracks"] is not None:
        edit["tracks"] = tuple(map(str, edit["tracks"]))
    return edit
