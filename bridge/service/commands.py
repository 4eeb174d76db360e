"""Runs the OSC commands, one at a time and in the order in which they came."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from itertools import product
from typing import Any

from ...model.curves.performance import Performance
from ...model.errors import UserError
from ...model.music.instruments import AUTO, INSTRUMENT_NAMES
from ...model.music.libraries import LIBRARIES
from ...model.music.moods import MOOD_NAMES
from ...model.music.names import plain_words
from ...model.music.piece import MAX_PIECE_BEATS
from ...model.music.roles import ROLE_NAMES
from ...model.music.settings import OFF, parse_number, parse_switch, parse_whole
from ...model.music.steering import Steering, TrackIdOrAll
from ...model.music.strip import NAME_CHARACTERS, STRIP_NAMES
from ...model.runtime.catalog import model_names
from ..common import limits
from ..common.clock.lookahead import Lookahead
from ..common.messages import Answer, Commands
from ..common.osc import packets as osc
from ..common.osc.addresses import read_message
from ..common.osc.packets import Value
from . import phrases
from .documents.choices import UndoGroup
from .documents.document import Document, Shared
from .documents.workspace import Workspace
from .state import State
from .writer import Writer

_CHOICES: dict[str, Callable[[], Sequence[str]]] = {
    "mood": lambda: (AUTO, *MOOD_NAMES),
    "instrument": lambda: (AUTO, *INSTRUMENT_NAMES),
    "role": lambda: (AUTO, *ROLE_NAMES),
    "library": lambda: (OFF, *LIBRARIES),
    "model": model_names,
}


class CommandRunner:
    """Applies OSC commands to the workspace, and collects their answers."""

    def __init__(
        self,
        workspace: Workspace,
        state: State,
        writer: Writer,
        shared: Shared,
        send: Callable[[Answer], None],
    ) -> None:
        self._workspace, self._state, self._send = workspace, state, send
        self._writer = writer
        self._drafts, self._phrase_model = phrases.PartialPhrases(), shared.new_model()
        self._phrase_thread = ThreadPoolExecutor(1)
        self._phrase_slots = threading.Semaphore(limits.WAITING_PHRASES)
        self._version = version("hairpin")
        self._handlers: dict[str, Callable[..., None]] = {
            **{f"/{name}": partial(self._setting, name) for name in STRIP_NAMES},
            "/range": self._range,
            "/get": self._get,
            "/choices": self._choices,
            "/mark": self._mark,
            "/lock": self._lock,
            "/unlock": partial(self._steer, Steering.unlocked),
            "/reroll": partial(self._steer, Steering.rerolled),
            "/undo": lambda pressed=1: workspace.shown.undo() if pressed else None,
            "/redo": lambda pressed=1: workspace.shown.redo() if pressed else None,
            "/forget": self._forget,
            "/remove": lambda channel: workspace.remove_channel(self._parse_channel(channel)),
            "/lookahead": self._lookahead,
            "/sent-early": self._sent_early,
            "/write": self._write,
            "/model": self._model,
            "/phrase": self._phrase,
            "/phrase/add": self._phrase_part,
            "/pass": self._pass,
            "/status": self._status,
            "/subscribe": self._subscribe,
            "/cue": partial(self._cue, workspace.open_cue),
            "/cue/new": partial(self._cue, workspace.new_cue),
            "/cue/duplicate": partial(self._cue, workspace.duplicate_cue),
            "/cue/rename": partial(self._cue, workspace.rename_cue),
            "/ports": self._port_pairs,
            "/midi-in": partial(self._ports, "in"),
            "/midi-out": partial(self._ports, "out"),
        }

    def run(self, packet: Commands) -> tuple[set[tuple[str, int]], list[Answer]]:
        """Run a packet's commands. Return the (name, channel) states to report, and the answers.

        A packet is one undo step, and so are all the packets of a slider's sweep.
        """
        self._packet, self._asked, self._answers = packet, set[tuple[str, int]](), list[Answer]()
        commands = []
        for element in packet.messages:
            with self._refusing():
                commands.append(read_message(element))
        names = {"min" if name == "/range" else name[1:] for name, _ in commands}
        whose = {str(values[1 + (name == "/range") :][:1]) for name, values in commands}
        sweep = UndoGroup.of_settings(names, whose)
        self._group = sweep if sweep.key else UndoGroup(object(), is_timed=False)
        for name, values in commands:
            with self._refusing():
                self._handlers[name](*values)
        return self._asked, self._answers

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        """Answer a user's error in the `with` block with /error."""
        try:
            yield
        except (UserError, OSError) as error:
            refusal = osc.encode("/error", str(error)[:1000])
            self._answers.append(Answer([refusal], (self._packet.reply_to,), to_subscribers=True))

    def _reply(self, *packets: bytes) -> None:
        """Answer the sender alone."""
        self._answers.append(Answer([*packets], (self._packet.reply_to,)))

    def _parse_channel(self, value: Value) -> int:
        """Parse a channel number, or raise UserError if the bridge has no such channel."""
        return parse_whole("the channel", value, 1, len(self._state.channels))

    def _setting(self, name: str, value: Value, channel: Value | None = None) -> None:
        self._change({name: _chosen(name, value)}, channel)

    def _range(self, low: Value, high: Value, channel: Value | None = None) -> None:
        self._change({"min": low, "max": high}, channel)

    def _change(self, values: dict[str, Value], channel: Value | None) -> None:
        """Change settings of the live document, on one channel or on all."""
        numbers = self._state.channels if channel is None else [self._parse_channel(channel)]
        track_ids = None if channel is None else [str(numbers[0])]
        self._writer.change(values, track_ids, self._group)
        self._asked |= set(product(values, numbers))

    def _get(self, name: Value, channel: Value | None = None) -> None:
        """Handle /get: answer with one value of the state, for one channel or for each."""
        self._state.refresh_file_lists()
        # 0 is the bridge's own channel, and what is the bridge's holds on every channel.
        numbers = {0, self._parse_channel(channel)} if channel else {0, *self._state.channels}
        found = [x for n in sorted(numbers) for x in self._state.packets(n, str(name))]
        if not found:
            raise UserError(f"the state holds no {name!r:.40}; see docs/osc.md")
        self._reply(*found[-1:] if channel else found)

    def _choices(self, name: Value) -> None:
        """Handle /choices: answer with the values that a menu for that setting offers."""
        if name not in _CHOICES:
            raise UserError(f"{name!r:.40} has no list of choices; use {', '.join(_CHOICES)}")
        self._reply(osc.encode("/choices", name, *_CHOICES[str(name)]()))

    def _target(self, channel: Value | None) -> tuple[Document, str, list[TrackIdOrAll]]:
        """Return the document, its music's key and the tracks that a steering command is for.

        In an opened file, a channel stands for the tracks of its name, or else those on it.
        """
        workspace, live = self._workspace, self._workspace.live
        if workspace.shown is live or (channel is not None and not workspace.opened):
            workspace.add_current_pass()
            track_id = None if channel is None else str(self._parse_channel(channel))
            return live, live.music_to_steer(track_id).key, [track_id]
        music = workspace.shown.music
        if channel is None:
            return workspace.shown, music.key, [None]
        number, tracks = self._parse_channel(channel), music.piece.tracks
        name = plain_words(live.choices.played.strip(str(number)).name)
        found = [x for x in tracks if name and plain_words(x.name) == name]
        if not (found := found or [x for x in tracks if x.channel + 1 == number]):
            raise UserError(f"the file has no track on channel {number}; /name it after a track")
        return workspace.shown, music.key, [track.id for track in found]

    def _mark(self, place: Value, text: Value, channel: Value | None = None) -> None:
        """Handle /mark: put a marking at a beat."""
        self._edit(Steering.marked, (_parse_beats(place), str(text)), channel)

    def _steer(self, how: Any, start: Value, end: Value, channel: Value | None = None) -> None:
        """Apply the `Steering` method `how` to a span, for /unlock and /reroll."""
        self._edit(how, _parse_span(start, end), channel)

    def _edit(self, how: Any, arguments: tuple[object, ...], channel: Value | None) -> None:
        """Apply `how(steering, *arguments, track)` for each targeted track, as one edit."""
        document, key, tracks = self._target(channel)

        def edit(steering: Steering) -> Steering:
            for track in tracks:
                steering = how(steering, *arguments, track)
            return steering

        document.steer(key, edit, self._group)

    def _lock(self, start: Value, end: Value, channel: Value | None = None) -> None:
        """Handle /lock: lock the current curves in a span of beats."""
        span, (document, key, tracks) = _parse_span(start, end), self._target(channel)
        document.lock(key, span, [x for x in tracks if x] or None, self._group)

    def _forget(self, channel: Value | None = None) -> None:
        """Handle /forget: drop the remembered notes of one channel, or of all."""
        self._workspace.forget(
            None if channel is None else self._parse_channel(channel), self._group
        )

    def _lookahead(self, value: Value) -> None:
        """Handle /lookahead: set the look-ahead, or with "auto" use the model's default."""
        self._workspace.live.set_lookahead(None if value == AUTO else Lookahead.parse(value))
        self._asked.add(("lookahead", 0))

    def _sent_early(self, value: Value) -> None:
        """Handle /sent-early: say whether the host sends its tracks early by the look-ahead."""
        self._workspace.live.set_sent_early(parse_switch("sent-early", value))
        self._asked.add(("sent-early", 0))

    def _write(self, value: Value) -> None:
        """Handle /write: store changes of mood, range and level as marks, or stop doing so."""
        self._writer.is_on = parse_switch("write", value)
        self._asked.add(("write", 0))

    def _model(self, name: Value) -> None:
        """Handle /model: switch the live and the shown document to the named model."""
        if (name := _chosen("model", name)) not in (names := model_names()):
            raise UserError(f"no model is called {name!r:.40}; use {', '.join(names)}")
        for document in {self._workspace.live, self._workspace.shown}:
            document.use_model(str(name), self._group)
        self._state.refresh_file_lists()
        self._asked.add(("model", 0))

    def _ports(self, side: str, *names: Value) -> None:
        """Handle /midi-in and /midi-out: choose the ports for `side`, "in" or "out"."""
        chosen = tuple(str(name)[:NAME_CHARACTERS] for name in names if name != "")
        live = self._workspace.live
        is_in = side == "in"
        live.set_ports(
            live.ports._replace(inputs=chosen) if is_in else live.ports._replace(outputs=chosen)
        )
        self._asked.add((f"midi-{side}", 0))

    def _port_pairs(self, count: Value) -> None:
        """Handle /ports: set the number of MIDI port pairs."""
        pairs = parse_whole("the number of ports", count, 1, limits.PORT_PAIRS)
        self._workspace.live.set_ports(self._workspace.live.ports._replace(pairs=pairs))
        self._asked.add(("channels", 0))

    def _cue(self, act: Callable[..., None], name: Value, *switch: Value) -> None:
        """Open, create, duplicate or rename a cue with `act`, and answer with the whole state."""
        act(name, *(parse_switch("keep", each) for each in switch))
        self._asked.add(("cue", 0))

    def _status(self) -> None:
        """Handle /status: answer with the version, the model and the device."""
        state = self._state.of_bridge()
        self._reply(osc.encode("/status", self._version, state.model, state.status.device))

    def _subscribe(self, port: int) -> None:
        """Send the whole state to a new subscriber."""
        self._state.refresh_file_lists()
        self._answers.append(Answer(self._state.whole(), ((self._packet.sender[0], port),)))

    def _phrase_part(self, label: Value, *values: Value) -> None:
        """Handle /phrase/add: buffer some notes of a long phrase."""
        self._drafts.add(self._packet.sender, phrases.label_of(label), values)

    def _phrase(self, label: Value, channel: Value, *values: Value) -> None:
        """Handle /phrase: make and send its curve on another thread, so later commands go on."""
        label, live, reply_to = phrases.label_of(label), self._workspace.live, self._packet.reply_to
        strip, file = live.choices.played.strip(str(self._parse_channel(channel))), live.model_file
        job = phrases.phrase_job(self._drafts.finish(self._packet.sender, label, values), strip)
        if not self._phrase_slots.acquire(blocking=False):
            raise UserError(f"{limits.WAITING_PHRASES} phrases are waiting; send more after /done")

        def answer() -> None:
            try:
                performance = self._phrase_model.perform(file, *job)
            except UserError:  # the answer says so
                performance = Performance()
            finally:
                self._phrase_slots.release()
            self._send(Answer(list(phrases.phrase_answer(label, job[0], performance)), (reply_to,)))

        self._phrase_thread.submit(answer)

    def _pass(self, channel: Value) -> None:
        """Handle /pass: answer with the notes and curve that were last played on a channel."""
        number, live = self._parse_channel(channel), self._workspace.live
        self._workspace.add_current_pass()
        made = live.curves(live.last_played(str(number)))
        self._reply(*phrases.pass_answer(number, made.piece, made.performance))


def _chosen(name: str, value: Value) -> Value:
    """Return the choice that a number stands for, if the setting has choices, or else the value."""
    if name not in _CHOICES or isinstance(value, str):
        return value
    choices = _CHOICES[name]()
    return choices[parse_whole(f"the {name}", value, 0, len(choices) - 1)]


def _parse_beats(value: Value) -> float:
    """Parse a position in beats."""
    return round(parse_number("a place", value, 0, MAX_PIECE_BEATS), 6)


def _parse_span(start: Value, end: Value) -> tuple[float, float]:
    """Parse a non-empty span of beats, clamping its end to the longest possible piece."""
    from_beats = _parse_beats(start)
    to_beats = _parse_beats(min(end, MAX_PIECE_BEATS) if isinstance(end, int | float) else end)
    if from_beats >= to_beats:
        raise UserError(f"the span from {start} to {end} is empty; give its start, then its end")
    return from_beats, to_beats
