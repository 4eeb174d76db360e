"""Reports the bridge's state, and each change of it, to OSC subscribers and Max or Pd patches."""

from collections.abc import Callable, Collection
from functools import lru_cache

from ...model.music.direction import Direction
from ...model.music.strip import Strip
from ...model.runtime.catalog import model_names
from ..documents.workspace import Workspace
from ..messages import Answer, Status
from ..osc import packets as osc
from ..osc.answers import level_packet
from ..osc.packets import Address, Value

Asked = Collection[tuple[str, int]]  # names and channels that are answered even where unchanged
_packet = lru_cache(maxsize=4096, typed=True)(osc.encode)


@lru_cache(maxsize=256)
def _values_of(strip: Strip) -> dict[str, Value]:
    """Return a strip's OSC values. `controller` is what is driven, and `cc` what was chosen."""
    values = strip.as_values()
    driven = ",".join(map(str, strip.settings.controllers))
    return {"cc": values["controller"], **values, "controller": driven}


class State:
    """Builds the /state packets, and remembers what was sent so that only changes follow."""

    def __init__(self, workspace: Workspace, send: Callable[[Answer], None]) -> None:
        self.status = Status({"device": "loading"}, {}, (osc.HOST, osc.REPLY_PORT))
        self._workspace, self._send = workspace, send
        self._sent: dict[str, Value] = {}
        self._sent_settings: Direction = workspace.live.choices.played
        self._view, self._revision = workspace.shown.view(), 0
        self.refresh_file_lists()

    def refresh_file_lists(self) -> None:
        """Refresh the cached lists of cue names and model names."""
        names = {"cues": self._workspace.store.names(), "models": model_names()}
        self._files = {kind: "\n".join(found) for kind, found in names.items()}

    @property
    def channels(self) -> range:
        return range(1, 16 * self._workspace.live.ports.width + 1)

    def of_bridge(self) -> dict[str, Value]:
        """Return the state that belongs to no channel, advancing `revision` if the view changed.

        A list has a line for each item.
        """
        workspace, live, view = self._workspace, self._workspace.live, self._workspace.shown.view()
        self._revision += view != self._view
        self._view = view
        return {
            **self.status.state,
            "channels": len(self.channels),
            "lookahead": str(live.lookahead),
            "model": live.model_file.name,
            "cue": live.kept.name,
            "project": workspace.project.kept.name if workspace.project else "",
            "revision": self._revision,
            "tracks": len(view.piece.tracks),
            "undo": int(view.can_undo),
            "redo": int(view.can_redo),
            "midi-in": "\n".join(live.ports.inputs),
            "midi-out": "\n".join(live.ports.outputs),
            "problem": self.status.state.get("problem") or workspace.store.problem,
            **self._files,
        }

    def send_changes(self, asked: Asked = (), patch: Address | None = None) -> None:
        """Send each change to subscribers, and settings and `asked` values also to the patch."""
        old, new = self._sent_settings, self._workspace.live.choices.played
        state, answered, published = self.of_bridge(), list[bytes](), list[bytes]()
        for channel in self.channels if old is not new or asked else ():
            before = _values_of(old.strip(str(channel)))
            for name, value in _values_of(new.strip(str(channel))).items():
                if value != before[name] or (name, channel) in asked:
                    packet = _packet("/state", name, value, channel)
                    (published if name == "cc" else answered).append(packet)
        for name, value in _values_of(new.defaults).items():
            if value != _values_of(old.defaults)[name]:
                published.append(_packet("/defaults", name, value))
        for name, value in state.items():
            if (name, 0) in asked or value != self._sent.get(name):
                packet = _packet("/state", name, value, 0)
                (answered if (name, 0) in asked else published).append(packet)
        self._sent, self._sent_settings = state, new
        for packets, addresses in ((published, ()), (answered, (patch or self.status.player,))):
            if packets:
                self._send(Answer(packets, addresses, to_subscribers=True))

    def whole(self) -> list[bytes]:
        """Return OSC packets for the entire state: the bridge, the defaults and every channel."""
        settings, levels = self._workspace.live.choices.played, self.status.levels
        packets = [osc.encode("/state", name, value, 0) for name, value in self.of_bridge().items()]
        packets.append(level_packet(levels, None))
        packets += (_packet("/defaults", *pair) for pair in _values_of(settings.defaults).items())
        for channel in self.channels:
            values = _values_of(settings.strip(str(channel)))
            packets.append(level_packet(levels, channel))
            packets += (_packet("/state", name, value, channel) for name, value in values.items())
        return packets
