"""Tells subscribers and patches the bridge's state, and each change of it."""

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
    """`controller` is what is driven, and `cc` what was chosen, which may be auto."""
    values = strip.as_values()
    driven = ",".join(map(str, strip.settings.controllers))
    return {"cc": values["controller"], **values, "controller": driven}


class State:
    def __init__(self, workspace: Workspace, send: Callable[[Answer], None]) -> None:
        self.status = Status({"device": "loading"}, {}, (osc.HOST, osc.REPLY_PORT))
        self._workspace, self._send = workspace, send
        self._told: dict[str, Value] = {}
        self._told_settings: Direction = workspace.live.choices.played
        self._view, self._revision = workspace.shown.view(), 0
        self.look_for_files()

    def look_for_files(self) -> None:
        names = {"cues": self._workspace.store.names(), "models": model_names()}
        self._files = {kind: "\n".join(found) for kind, found in names.items()}

    @property
    def channels(self) -> range:
        return range(1, 16 * self._workspace.live.ports.width + 1)

    def of_bridge(self) -> dict[str, Value]:
        """What belongs to no channel. Lists have a line for each item."""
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

    def tell_changes(self, asked: Asked = (), patch: Address | None = None) -> None:
        """Subscribers hear of every change. The patch hears of settings, and of what it asked."""
        old, new = self._told_settings, self._workspace.live.choices.played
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
            if (name, 0) in asked or value != self._told.get(name):
                (answered if (name, 0) in asked else published).append(
                    _packet("/state", name, value, 0)
                )
        self._told, self._told_settings = state, new
        for packets, addresses in ((published, ()), (answered, (patch or self.status.player,))):
            if packets:
                self._send(Answer(packets, addresses, to_subscribers=True))

    def whole(self) -> list[bytes]:
        settings, levels = self._workspace.live.choices.played, self.status.levels
        packets = [osc.encode("/state", name, value, 0) for name, value in self.of_bridge().items()]
        packets.append(level_packet(levels, None))
        packets += (_packet("/defaults", *pair) for pair in _values_of(settings.defaults).items())
        for channel in self.channels:
            values = _values_of(settings.strip(str(channel)))
            packets.append(level_packet(levels, channel))
            packets += (_packet("/state", name, value, channel) for name, value in values.items())
        return packets
