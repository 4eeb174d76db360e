"""Reports the bridge's state, and each change of it, to the panel, OSC subscribers and patches."""

from collections.abc import Callable, Collection
from functools import lru_cache
from typing import NamedTuple

from ...model.music.direction import Direction
from ...model.music.strip import Strip
from ...model.runtime.catalog import model_names
from ..common.clock.lookahead import Lookahead
from ..common.messages import Answer, Status
from ..common.midi.ports import PortChoice
from ..common.osc import packets as osc
from ..common.osc.answers import level_packet
from ..common.osc.packets import Address, Value
from .documents.workspace import Workspace
from .writer import Writer

Asked = Collection[tuple[str, int]]  # names and channels that are answered even where unchanged
# A patch hears of these even when the panel changed them.
_SETTINGS = "lookahead", "sent-early", "write", "model", "channels", "midi-in", "midi-out"
_packet = lru_cache(maxsize=4096, typed=True)(osc.encode)


@lru_cache(maxsize=256)
def _values_of(strip: Strip) -> dict[str, Value]:
    """Return a strip's OSC values. `controller` is what is driven, and `cc` what was chosen."""
    values = strip.as_values()
    driven = ",".join(map(str, strip.settings.controllers))
    return {"cc": values["controller"], **values, "controller": driven}


class BridgeState(NamedTuple):
    """The state of the bridge that belongs to no channel's settings."""

    status: Status = Status()
    cue: str = ""
    cues: tuple[str, ...] = ()
    model: str = "default"
    models: tuple[str, ...] = ()
    lookahead: Lookahead = Lookahead()
    is_sent_early: bool = True
    writes: bool = False
    ports: PortChoice = PortChoice()
    project: str = ""  # REAPER's
    track_count: int = 0  # of the piece on show
    played: frozenset[str] = frozenset()  # the channels that have remembered notes
    problem: str = ""

    def as_values(self) -> dict[str, Value]:
        """Return it by the names of /state. A list has a line for each item."""
        status = self.status
        return {
            "device": status.device,
            "tempo": status.tempo,
            "meter": "{}/{}".format(*status.meter),
            "clock": int(status.has_clock),
            "midi-open": int(status.is_midi_open),
            "sources": "\n".join(status.sources),
            "destinations": "\n".join(status.destinations),
            "channels": 16 * self.ports.width,
            "lookahead": str(self.lookahead),
            "sent-early": int(self.is_sent_early),
            "write": int(self.writes),
            "model": self.model,
            "cue": self.cue,
            "project": self.project,
            "tracks": self.track_count,
            "midi-in": "\n".join(self.ports.inputs),
            "midi-out": "\n".join(self.ports.outputs),
            "problem": self.problem,
            "cues": "\n".join(self.cues),
            "models": "\n".join(self.models),
        }


class State:
    """Builds the /state packets, and remembers what was sent so that only changes follow."""

    def __init__(
        self, workspace: Workspace, writer: Writer, send: Callable[[Answer], None]
    ) -> None:
        self.status = Status()
        self._workspace, self._writer, self._send = workspace, writer, send
        self._sent: dict[str, Value] = {}
        self._sent_settings: Direction = workspace.live.choices.played
        self._view, self._revision = workspace.shown.view(), 0
        self.refresh_file_lists()

    def refresh_file_lists(self) -> None:
        """Refresh the cached lists of cue names and model names."""
        self._cues, self._models = tuple(self._workspace.store.names()), tuple(model_names())
        self._listed_at = self._workspace.live.kept.name

    @property
    def channels(self) -> range:
        return range(1, 16 * self._workspace.live.ports.width + 1)

    def of_bridge(self) -> BridgeState:
        """Return the state that belongs to no channel's settings."""
        workspace, live = self._workspace, self._workspace.live
        if live.kept.name != self._listed_at:
            self.refresh_file_lists()
        return BridgeState(
            self.status,
            live.kept.name,
            self._cues,
            live.model_file.name,
            self._models,
            live.lookahead,
            live.is_sent_early,
            self._writer.is_on,
            live.ports,
            workspace.project.kept.name if workspace.project else "",
            len(workspace.shown.music.piece.tracks),
            live.played_ids,
            self.status.problem or workspace.store.problem,
        )

    def _values_of_bridge(self) -> dict[str, Value]:
        """Return channel 0's values by name, advancing `revision` if the view has changed."""
        view = self._workspace.shown.view()
        self._revision += view != self._view
        self._view = view
        shown = {"revision": self._revision, "undo": int(view.can_undo), "redo": int(view.can_redo)}
        return self.of_bridge().as_values() | shown

    def send_changes(self, asked: Asked = (), patch: Address | None = None) -> None:
        """Send each change to subscribers, and settings and `asked` values also to the patch."""
        old, new = self._sent_settings, self._workspace.live.choices.played
        state, answered, published = self._values_of_bridge(), list[bytes](), list[bytes]()
        for channel in self.channels if old is not new or asked else ():
            before = _values_of(old.strip(str(channel)))
            for name, value in _values_of(new.strip(str(channel))).items():
                if value != before[name] or (name, channel) in asked:
                    packet = _packet("/state", name, value, channel)
                    (published if name == "cc" else answered).append(packet)
        for name, value in _values_of(new.defaults).items():
            if value != _values_of(old.defaults)[name]:
                published.append(_packet("/defaults", name, value))
        if ("cue", 0) in asked or state["cue"] != self._sent.get("cue", state["cue"]):
            answered += self.whole()
        for name, value in state.items():
            if (name, 0) in asked or value != self._sent.get(name):
                packet = _packet("/state", name, value, 0)
                is_answered = (name, 0) in asked or (self._sent and name in _SETTINGS)
                (answered if is_answered else published).append(packet)
        self._sent, self._sent_settings = state, new
        for packets, addresses in ((published, ()), (answered, (patch or self.status.player,))):
            if packets:
                self._send(Answer(packets, addresses, to_subscribers=True))

    def packets(self, channel: int, only: str | None = None) -> list[bytes]:
        """Return /state for each of a channel's values, or for the one named. 0 is the bridge."""
        strip = self._workspace.live.choices.played.strip(str(channel))
        values = _values_of(strip) if channel else self._values_of_bridge()
        named = {"level": level_packet(self.status.levels, channel or None)}
        named |= {name: _packet("/state", name, x, channel) for name, x in values.items()}
        return [packet for name, packet in named.items() if only in (None, name)]

    def whole(self) -> list[bytes]:
        """Return OSC packets for the entire state: the bridge, the defaults and every channel."""
        defaults = _values_of(self._workspace.live.choices.played.defaults)
        packets = [*self.packets(0), *(_packet("/defaults", *pair) for pair in defaults.items())]
        return packets + [packet for number in self.channels for packet in self.packets(number)]
