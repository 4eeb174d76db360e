"""Opens MIDI ports, virtual or existing, and reopens them when they go away."""

import contextlib
import math
import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ....model.errors import UserError
from .backends import (
    PROBE_NAME,
    JackWatch,
    Listing,
    MidiBackend,
    fix_core_midi_ids,
    working_backend,
)
from .inlets import Inlets
from .messages import Event, releases

IN_NAME, OUT_NAME = "Hairpin In", "Hairpin Out"
_CHECK_EVERY_S = 1.0
_MAX_UNSENT = 4096
_WINDOWS_ADVICE = "make it with loopMIDI (if you have, restart the Windows MIDI Service)"
_LAST_SEND_S = 0.06  # JACK delivers in its next period, and only from a port that is still open


class PortChoice(NamedTuple):
    """The MIDI ports that the user has asked for."""

    pairs: int = 1
    inputs: tuple[str, ...] = ()  # existing ports, opened in place of the virtual ones
    outputs: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        """Return the number of ports on the side that has more. Each carries 16 channels."""
        return max(self.pairs, len(self.inputs), len(self.outputs))


class TakenError(UserError):
    """Another Hairpin already has a virtual port of this name."""


def virtual_name(base: str, index: int) -> str:
    """Return the name of the port at `index`: "Hairpin In", "Hairpin In 2", and so on."""
    return f"{base} {index + 1}" if index else base


def stable_name(listed: str) -> str:
    """Return a port's name without the numbers that ALSA and Windows append, which vary by run."""
    return re.sub(r" \d+$" if sys.platform == "win32" else r" \d+:\d+$", "", listed)


def find_port(listed: list[str], wanted: str) -> int | None:
    """Return the index of the port whose name is or contains `wanted`. Raise if several do."""
    names, key = [stable_name(name).casefold() for name in listed], wanted.casefold()
    fits: list[Callable[[int], bool]] = [
        lambda index: names[index] == key,
        lambda index: names[index].endswith(f":{key}"),
    ]
    # Our own names must match whole: Windows may list "Hairpin In" as "Hairpin In 2".
    if not wanted.startswith((IN_NAME, OUT_NAME)):
        loose_key = key if sys.platform == "win32" else stable_name(key)
        fits += [
            lambda index: listed[index].casefold() == key,
            lambda index: names[index] == loose_key,
            lambda index: loose_key in names[index],
        ]
    for fit in fits:
        found = list(filter(fit, range(len(listed))))
        if len(found) > 1:
            options = " or ".join(repr(listed[index]) for index in found[:4])
            raise UserError(f"the MIDI port {wanted!r} could be {options}; give more of its name")
        if found:
            return found[0]
    return None


@contextlib.contextmanager
def connected(into: str, out_of: str) -> Iterator[tuple[Any, Any]]:
    """Yield (output, input) clients connected to the ports of those names, as a DAW's would be."""
    backend, _ = working_backend()
    clients = backend.output(PROBE_NAME), backend.input(PROBE_NAME)
    try:
        for client, name in zip(clients, (into, out_of), strict=True):
            if (index := find_port(backend.port_names(client), name)) is None:
                raise UserError(f"the MIDI port {name!r} cannot be seen; restart Hairpin")
            client.open_port(index)
        time.sleep(_LAST_SEND_S)
        yield clients
    finally:
        time.sleep(_LAST_SEND_S)
        for client in clients:
            backend.close(client)


class Ports:
    """The bridge's MIDI ports, which it watches for losses and reopens.

    It runs on the note thread, so it lists one port a turn, and reopens only in a silence.
    """

    _backend: MidiBackend  # set by the first attempt to open

    def __init__(self, warn: Callable[[str], None], enabled: bool = True) -> None:
        self.choice = PortChoice()
        self.problem = ""
        self.names: Listing = [], []  # of the open inputs and outputs
        self.listed: Listing = [], []  # of those that could be opened
        self.inlets = Inlets()
        self._warn = warn
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._retired: list[Any] = []  # clients that wait to be closed
        self._watch: JackWatch | None = None
        self._unsent_releases: list[Event] = []  # releases that may have found no port
        self._enabled = enabled
        self._checked_s = math.inf  # until started
        self._task: Iterator[None] | None = None
        self._loss = ""  # what went wrong, until `poll_for_loss` has reported it
        self._is_closing = False

    @property
    def is_open(self) -> bool:
        return bool(self._outputs) and not self._is_closing

    def is_ours(self, listed: str) -> bool:
        """Return whether a listed name is one of Hairpin's own virtual ports."""
        return listed.startswith((IN_NAME, OUT_NAME)) and sys.platform != "win32"

    def start(self) -> None:
        """Open the ports. Raise only if another Hairpin has them; else warn and retry later."""
        if self._enabled:
            self._try_to_open(at_start=True)
            self._checked_s = -math.inf

    def choose(self, choice: PortChoice) -> None:
        """Use another choice of ports, reopening them if they have been started."""
        self.choice = choice
        if self._checked_s != math.inf:
            self.close()
            self._try_to_open()

    def _try_to_open(self, at_start: bool = False) -> None:
        """Open the ports and send any pending releases, or report why they will not open."""
        try:
            self._open()
        except UserError as error:
            self.close()
            if isinstance(error, TakenError) and at_start:
                raise
            self._set_problem(f"{error} (OSC and files still work)")
            return
        if self.problem:
            self.problem = ""
            self._warn("the MIDI ports are open again; reconnect them in the DAW if it asks")
        unsent, self._unsent_releases = self._unsent_releases, []
        for event in unsent:
            self.send(event)

    def _set_problem(self, text: str) -> None:
        if text != self.problem:
            self.problem = text
            self._warn(text)

    def _open(self) -> None:
        """Find a back end and open every chosen input and output, or raise UserError."""
        self._backend, self.listed = working_backend()
        backend, choice = self._backend, self.choice
        sides = (
            (IN_NAME, choice.inputs, backend.input, self._inputs),
            (OUT_NAME, choice.outputs, backend.output, self._outputs),
        )
        try:
            for side, (base, wanted, make, clients) in enumerate(sides):
                for index in range(len(wanted) or choice.width):
                    name = virtual_name(base, index)
                    clients.append(make(name))
                    opened = self._connect(clients[-1], name, wanted[index] if wanted else "", side)
                    self.names[side].append(opened)
            if backend.name == "core":
                self._set_stable_ids()
        except backend.errors as error:
            raise UserError(f"a MIDI port will not open ({error}); close what uses it") from None
        self.inlets = Inlets(self._inputs)
        if backend.name == "jack":
            self._watch = JackWatch()

    def _connect(self, client: Any, name: str, wanted: str, side: int) -> str:
        """Open the existing port `wanted`, or else a virtual one called `name`. Return its name.

        `side` is 0 for an input and 1 for an output.
        """
        if not wanted and sys.platform != "win32":
            if any(stable_name(port).rpartition(":")[2] == name for port in self.listed[1 - side]):
                raise TakenError(f"another Hairpin has the port '{name}'; quit it, or use that one")
            client.open_virtual_port(name)
            return name
        wanted = wanted or name  # Windows has no virtual ports, so we take loopMIDI's by name
        listed = self._backend.port_names(client)
        index = find_port(listed, wanted)
        if index is None:
            cure = _WINDOWS_ADVICE if sys.platform == "win32" else "connect it"
            there = ", ".join(map(stable_name, listed)) or "none"
            raise UserError(f"no MIDI port is called {wanted!r}; {cure}, or choose from: {there}")
        client.open_port(index, name)
        return stable_name(listed[index])

    def _set_stable_ids(self) -> None:
        """Give our virtual CoreMIDI ports the same ids on every run, so hosts keep routings."""
        sources, destinations = (
            {
                index: name
                for index, name in enumerate(self._backend.port_names(clients[0]))
                if name in ours and not chosen
            }
            for clients, ours, chosen in (
                (self._inputs, self.names[1], self.choice.outputs),
                (self._outputs, self.names[0], self.choice.inputs),
            )
        )
        fix_core_midi_ids(sources, destinations)

    def close(self) -> None:
        if self._outputs:
            time.sleep(_LAST_SEND_S)
        for _ in self._close_each():
            pass
        self._task = None

    def _close_each(self) -> Iterator[None]:
        """Close every port, yielding after each so that the work can be spread over turns."""
        self._retired += self._inputs + self._outputs
        self._inputs, self._outputs, self.inlets = [], [], Inlets()
        while self._retired:
            self._backend.close(self._retired.pop())
            yield
        if self._watch:
            self._watch.close()
        self._watch, self.names, self._loss, self._is_closing = None, ([], []), "", False

    def _close_after(self, time_s: float) -> Iterator[None]:
        """Yield until `time_s`, and then close the ports one a step."""
        while self._checked_s < time_s:
            yield
        yield from self._close_each()

    def poll_for_loss(self, now_s: float, is_playing: bool) -> bool:
        """Do one step of checking or reopening, and return True once when a port or JACK is lost.

        Call it at every turn. Closed ports are tried again every second, unless `is_playing`.
        """
        if self._watch and self._watch.gone:
            self._loss = "the JACK server has gone; start it, and Hairpin reconnects"
        if self._is_closing:
            self._checked_s = now_s
            if is_playing:  # closing or opening takes milliseconds, which OSC notes would feel
                return False
        elif self._loss:
            # The outputs stay open for a moment, for the releases that the caller now sends.
            self._is_closing, self._task = True, self._close_after(now_s + _LAST_SEND_S)
            self.inlets = Inlets()
            self._set_problem(self._loss)
            return True
        if self._task:
            if next(self._task, "done"):
                self._task = None
        elif now_s - self._checked_s >= _CHECK_EVERY_S:
            self._checked_s = now_s
            if self.is_open:
                self._task = self._look_for_losses()
            elif not is_playing:
                self._try_to_open()
        return False

    def _look_for_losses(self) -> Iterator[None]:
        """List the system's ports, yielding after each, and set `_loss` if one in use has gone."""
        # A port that comes or goes while we list shifts the others, so a loss must show twice.
        for _ in range(2):
            listed: Listing = [], []
            with contextlib.suppress(*self._backend.errors):
                for client, names in zip((self._inputs[0], self._outputs[0]), listed, strict=True):
                    while len(names) < client.get_port_count():
                        names.append(self._backend.port_name(client, len(names)))
                        yield
                self.listed = listed
            sides = zip(self.choice[1:], self.names, self.listed, strict=True)
            gone = [
                name
                for wanted, names, found in sides
                if wanted or sys.platform == "win32"
                for name in set(names) - set(map(stable_name, found))
            ]
            if not gone:
                return
        self._loss = f"the MIDI port {min(gone)!r} has gone; Hairpin waits for it"

    def send(self, event: Event) -> None:
        """Send an event to its output port. If that fails, keep a release to send on reopening."""
        is_reachable = bool(self._outputs) and not (self._watch and self._watch.gone)
        if is_reachable:
            try:
                # With fewer outputs than inputs, the last one takes the rest: no note is lost.
                self._outputs[min(event.port, len(self._outputs) - 1)].send_message(event.data)
            except self._backend.errors as error:
                self._loss = f"a MIDI port failed ({error}); Hairpin opens it again"
            except ValueError:
                return  # not a whole message
        is_doubtful = not is_reachable or self._loss
        if is_doubtful and releases(event.data) and len(self._unsent_releases) < _MAX_UNSENT:
            self._unsent_releases.append(event)
