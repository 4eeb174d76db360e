"""The OSC addresses, in one table, and what each does."""

from collections import deque
from collections.abc import Callable
from enum import Enum
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from ...model.curves.performance import Performance
from ...model.errors import UserError
from ...model.files import smf
from ...model.music.controllers import CONTROL
from ...model.music.direction import Direction
from ...model.music.instruments import AUTO
from ...model.music.piece import MAX_PIECE_BEATS, Piece
from ...model.music.settings import parse_number, parse_switch, parse_whole
from ...model.music.steering import Steering, Whose
from ...model.music.strip import NAME_CHARACTERS, STRIP_NAMES
from ...model.runtime.catalog import find_model, model_names
from .. import limits
from ..choices import Choices, Gesture
from ..live.lookahead import Lookahead
from ..live.transport import parse_meter, parse_tempo
from ..midi.messages import Origin, on_channel
from ..routed import Routed
from ..score.service import ScoreService
from ..session import Session
from ..tasks import Task, aside
from . import packets as osc
from . import phrases
from .answers import Answers, in_packets
from .packets import Address, Value
from .state import State

# What only we send. Answering our own answers would let a looped patch spin for ever.
ANSWERS = {"/error", "/state", "/defaults", "/curve", "/done", "/plan", "/input"}
ANSWERS |= {"/waits", "/turns", "/pass/notes", "/pass/curve", "/pass/done"}
ANSWERS |= {"/score/part", "/score/position", "/score/unknown"}


class Call(NamedTuple):
    now_s: float
    sender: Address
    gesture: Gesture


class Turns:
    """How long the note thread's turns take, in CPU time. It measures once it has been asked."""

    def __init__(self) -> None:
        self.is_on, self.longest_s, self.count = False, 0.0, 0


class Handlers:
    def __init__(self, session: Session, answers: Answers, own_port: int) -> None:
        self.notices: deque[str] = deque(maxlen=3)  # for a panel that opens after they were given
        self.state, self.turns, self.is_quitting = State(session, answers), Turns(), False
        self.scores = ScoreService(session, answers.send, self._tell_edit)
        self._session, self._core, self._answers = session, session.core, answers
        self._routed, self._own_port, self._drafts = session.routed, own_port, phrases.Drafts()

    def _tell_edit(self) -> Task:
        self._routed.direct()
        yield from self.state.tell_strips()

    def _channel(self, value: Value) -> int:
        return parse_whole("the channel", value, 1, self._session.channel_count)

    def _play(self, call: Call, channel: Value, kind: int, first: int, second: int) -> None:
        event = on_channel(Origin.OSC, self._channel(channel), kind, first, second)
        self._answers.played_by(call.sender)
        self._core.receive(call.now_s, event)

    def note(self, call: Call, pitch: Value, velocity: Value, channel: Value = 1) -> None:
        strength = parse_whole("a velocity", velocity, 0, 127)
        kind = smf.NOTE_ON if strength else smf.NOTE_OFF
        self._play(call, channel, kind, parse_whole("a pitch", pitch, 0, 127), strength)

    def control(self, call: Call, value: Value, controller: Value, channel: Value = 1) -> None:
        number = parse_whole("a controller", controller, 0, 127)
        self._play(call, channel, CONTROL, number, parse_whole("a value", value, 0, 127))

    def level(self, call: Call, value: Value, channel: Value | None = None) -> None:
        number = None if channel is None else self._channel(channel)
        is_auto = str(value).strip().lower() == AUTO
        level = None if is_auto else 1 + 7 * parse_number("the level, unless auto,", value, 0, 1)
        self._core.conduct(level, number)
        self.state.tell_level(number, call.sender)

    def tempo(self, call: Call, bpm: Value) -> None:
        self._core.transport.set_tempo(call.now_s, parse_tempo(bpm))

    def meter(self, call: Call, numerator: Value, denominator: Value) -> None:
        self._core.transport.set_meter(call.now_s, parse_meter(f"{numerator}/{denominator}"))

    def position(self, call: Call, beats: Value) -> None:
        self._core.locate(call.now_s, parse_number("the position", beats, -1000, 10**6))

    def play(self, call: Call, pressed: Value = 1) -> None:
        if pressed:  # buttons, and REAPER, also send 0 when they are let go
            self._core.start(call.now_s)

    def stop(self, call: Call, pressed: Value = 1) -> None:
        if pressed:
            self._core.stop(call.now_s)

    def panic(self, call: Call) -> None:
        self.silence(call.now_s)

    def silence(self, now_s: float) -> None:
        self.scores.audition.stop()
        self._core.panic(now_s)

    def setting(self, call: Call, value: Value, channel: Value | None = None, *, name: str) -> Task:
        numbers = None if channel is None else [self._channel(channel)]
        ids = [str(numbers[0])] if numbers else None
        yield from self._routed.change({name: value}, ids, call.gesture)
        every = range(1, self._session.channel_count + 1)
        yield from self.state.tell_strips(name, numbers or every, call.sender)

    def _whose(self, channel: Value | None) -> tuple[Choices, Whose]:
        if channel is None:
            return self._session.shown, None
        return self._routed.choices, str(self._channel(channel))

    def mark(self, call: Call, place: Value, text: Value, channel: Value | None = None) -> Task:
        beats, (choices, track) = _place(place), self._whose(channel)
        return choices.steer(lambda old: old.marked(beats, str(text), track), call.gesture)

    def steer(
        self, call: Call, start: Value, end: Value, channel: Value | None = None, *, how: Any
    ) -> Task:
        span, (choices, track) = _span(start, end), self._whose(channel)
        return choices.steer(lambda old: how(old, *span, track), call.gesture)

    def lock(self, call: Call, start: Value, end: Value, channel: Value | None = None) -> Task:
        span, (choices, track) = _span(start, end), self._whose(channel)
        piece, performance = yield from self._session.gather(choices)

        def locked(steering: Steering) -> Steering:
            if not (locks := performance.locks(piece.tempo, *span, [track] if track else None)):
                raise UserError("there is no curve to lock yet; play the passage first")
            return steering.locked(locks)

        yield from choices.steer(locked, call.gesture)

    def step(self, call: Call, pressed: Value = 1, *, how: Callable[[Choices], None]) -> Task:
        if pressed:
            how(self._session.shown)
            yield from self.state.tell_strips(sender=call.sender)
            self.state.tell_bridge()

    def forget(self, _: Call, channel: Value | None = None) -> None:
        self._routed.forget(None if channel is None else self._channel(channel))

    def lookahead(self, call: Call, value: Value) -> None:
        self._routed.set_lookahead(None if value == AUTO else Lookahead.parse(value))
        self.state.tell_bridge("lookahead", call.sender)

    def model(self, call: Call, name: Value) -> Task:
        if name not in (names := (yield from aside(model_names))):
            raise UserError(f"no model is called {name!r:.40}; use {', '.join(names)}")
        self._routed.set_model((yield from aside(find_model, name)))
        yield from aside(self.state.look_for_files)
        self.state.tell_bridge("model", call.sender)

    def ports(self, call: Call, *names: Value, side: str) -> None:
        chosen = tuple(str(name)[:NAME_CHARACTERS] for name in names if name != "")
        self._routed.set_ports(**{f"{side}puts": chosen})
        self.state.tell_bridge(f"midi-{side}", call.sender)

    def port_pairs(self, call: Call, count: Value) -> None:
        pairs = parse_whole("the number of ports", count, 1, limits.PORT_PAIRS)
        self._routed.set_ports(pairs=pairs)
        self.state.tell_bridge("channels", call.sender)

    def cue(self, call: Call, name: Value, *switch: Value, how: Callable[..., Task]) -> Task:
        yield from how(self._routed, name, *(parse_switch("keep", each) for each in switch))
        self._session.shows_hosted = False
        yield from self.state.tell_cue(call.sender)

    def quit(self, _: object = None) -> None:
        self.is_quitting = True

    def status(self, call: Call) -> None:
        state = self.state.of_bridge()
        packet = osc.encode("/status", self.state.version, state["model"], state["device"])
        self._answers.send(self._answers.address_for(call.sender), packet)

    def timing(self, call: Call) -> None:
        waits_s, turns = self._session.planner.waits_s, self.turns
        packets = chain(
            in_packets("/waits", "ms", (1000 * wait_s for wait_s in list(waits_s))),
            [osc.encode("/turns", "ms", 1000 * turns.longest_s, turns.count % 2**31)],
            [osc.encode("/done", "timing")],
        )
        waits_s.clear()
        turns.is_on, turns.longest_s, turns.count = True, 0.0, 0
        self._answers.send_series(self._answers.address_for(call.sender), packets)

    def subscribe(self, call: Call, port: Value) -> None:
        address = call.sender[0], parse_whole("the port", port, 1, 65535)
        if address[1] == self._own_port:
            raise UserError("that is the bridge's own port; subscribe with the one you listen on")
        is_new = self._answers.subscribe(call.now_s, address)
        notices = [osc.encode("/error", text) for text in self.notices] if is_new else []
        self.state.tell_all(address, notices)

    def score(self, call: Call, *values: Any) -> None:
        self.scores.hear(call.now_s, call.sender, values)

    def phrase_part(self, call: Call, label: Value, *values: Value) -> Task:
        yield from aside(self._drafts.add, call.now_s, call.sender, phrases.label_of(label), values)

    def phrase(self, call: Call, label: Value, channel: Value, *values: Value) -> Task:
        label, address = phrases.label_of(label), self._answers.address_for(call.sender)
        strip = self._routed.choices.played.strip(str(self._channel(channel)))

        def job() -> tuple[Piece, Direction]:
            notes_s = self._drafts.finish(call.now_s, call.sender, label, values)
            return phrases.phrase_job(notes_s, strip)

        def done(piece: Piece, performance: Performance) -> None:
            answer = phrases.phrase_answer(label, piece, performance)
            self._answers.send_series(address, answer, always=True)

        self._session.planner.perform(*(yield from aside(job)), done)

    def last_pass(self, call: Call, channel: Value) -> Task:
        number, session = self._channel(channel), self._session
        piece, performance = yield from session.gather(session.routed.choices)
        span_beats = self._core.memory.snapshot().latest.get(number)
        if span_beats is None or str(number) not in (track.id for track in piece.tracks):
            raise UserError(f"nothing has been played on channel {number}; play it first")
        answer = phrases.pass_answer(number, piece, performance, span_beats)
        self._answers.send_series(self._answers.address_for(call.sender), answer)


def _place(value: Value) -> float:
    return round(parse_number("a place", value, 0, MAX_PIECE_BEATS), 6)


def _span(start: Value, end: Value) -> tuple[float, float]:
    """An end past the longest piece means to the end."""
    from_beats = _place(start)
    to_beats = _place(min(end, MAX_PIECE_BEATS) if isinstance(end, int | float) else end)
    if from_beats >= to_beats:
        raise UserError(f"the span from {start} to {end} is empty; give its start, then its end")
    return from_beats, to_beats


class When(Enum):
    IN_TURN = "after the commands before it"
    IN_TIME = "the same, unless that would make the music late"
    AT_ONCE = "whatever is waiting"


class Entry(NamedTuple):
    usage: str
    counts: range | tuple[int, ...]  # of arguments
    act: Callable[..., Task | None]
    when: When = When.IN_TURN
    setting: str = ""


def _of_span(act: Callable[..., Task]) -> Entry:
    return Entry("from to [channel]", (2, 3), act)


def _of_cue(how: Callable[..., Task], usage: str = "name") -> Entry:
    return Entry(usage, range(1, len(usage.split()) + 1), partial(Handlers.cue, how=how))


def _of_ports(side: str) -> Entry:
    return Entry("[name...]", range(limits.PORT_PAIRS + 1), partial(Handlers.ports, side=side))


ADDRESSES = {
    "/note": Entry("pitch velocity [channel]", (2, 3), Handlers.note, When.IN_TIME),
    "/cc": Entry("value controller [channel]", (2, 3), Handlers.control, When.IN_TIME),
    "/level": Entry("level [channel]", (1, 2), Handlers.level, When.IN_TIME),
    "/tempo": Entry("bpm", (1,), Handlers.tempo, When.IN_TIME),
    "/meter": Entry("numerator denominator", (2,), Handlers.meter, When.IN_TIME),
    "/position": Entry("beats", (1,), Handlers.position, When.IN_TIME),
    "/play": Entry("", (0, 1), Handlers.play, When.IN_TIME),
    "/stop": Entry("", (0, 1), Handlers.stop, When.IN_TIME),
    "/panic": Entry("", (0,), Handlers.panic, When.IN_TIME),
    "/subscribe": Entry("port", (1,), Handlers.subscribe, When.IN_TIME),
    "/score": Entry("what the panel sends", (3, 6), Handlers.score, When.AT_ONCE),
    **{
        f"/{name}": Entry(
            "value [channel]", (1, 2), partial(Handlers.setting, name=name), setting=name
        )
        for name in STRIP_NAMES
    },
    "/mark": Entry("place text [channel]", (2, 3), Handlers.mark),
    "/lock": _of_span(Handlers.lock),
    "/unlock": _of_span(partial(Handlers.steer, how=Steering.unlocked)),
    "/reroll": _of_span(partial(Handlers.steer, how=Steering.rerolled)),
    "/undo": Entry("", (0, 1), partial(Handlers.step, how=Choices.undo)),
    "/redo": Entry("", (0, 1), partial(Handlers.step, how=Choices.redo)),
    "/forget": Entry("[channel]", (0, 1), Handlers.forget),
    "/lookahead": Entry("amount", (1,), Handlers.lookahead),
    "/model": Entry("name", (1,), Handlers.model),
    "/phrase": Entry("id channel, then the notes", range(2, 2**16), Handlers.phrase),
    "/phrase/add": Entry("id, then the notes", range(1, 2**16), Handlers.phrase_part),
    "/pass": Entry("channel", (1,), Handlers.last_pass),
    "/status": Entry("", (0,), Handlers.status),
    "/timing": Entry("", (0,), Handlers.timing),
    "/cue": _of_cue(Routed.open_cue),
    "/cue/new": _of_cue(Routed.new_cue, "name [keep]"),
    "/cue/duplicate": _of_cue(Routed.duplicate_cue),
    "/cue/rename": _of_cue(Routed.rename_cue),
    "/ports": Entry("count", (1,), Handlers.port_pairs),
    "/midi-in": _of_ports("in"),
    "/midi-out": _of_ports("out"),
    "/quit": Entry("", (0,), Handlers.quit),
}
