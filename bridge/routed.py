"""The routed channels' work: what the user has chosen for them, and the cue that keeps it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..model.errors import UserError
from ..model.music.direction import Direction
from ..model.music.steering import Steering
from ..model.runtime.catalog import ModelFile, find_model
from .choices import Choices, Gesture, Values
from .cues.cue import Cue, Curves
from .cues.kept import KeptCue
from .cues.store import CueStore
from .live.core import Core
from .live.lookahead import Lookahead
from .memory.shifts import shifts_between
from .memory.snapshot import Snapshot
from .midi.ports import Ports
from .planner import Planner
from .tasks import Task, aside

_A_BAR = Lookahead(1, "bars")


@dataclass
class Flags:
    """They hold for this run, over every cue, until the user chooses that thing anew."""

    values: Values = field(default_factory=dict)  # for every channel
    model: ModelFile | None = None
    lookahead: Lookahead | None = None
    ports: dict[str, Any] = field(default_factory=dict)  # fields of a PortChoice


class Routed:
    def __init__(
        self, core: Core, planner: Planner, ports: Ports, store: CueStore, flags: Flags
    ) -> None:
        self.choices = Choices(Direction())
        self.model = ""  # how a cue would name the one that plays
        self._core, self._planner, self._ports = core, planner, ports
        self._store, self._flags = store, flags
        self._cue = self._approved = Cue()  # as it would be saved, and as it was opened
        self._kept: KeptCue | None = None
        self._directed: Direction | None = None
        self._model_file: ModelFile | None = None
        self._has_had_song = False  # since the cue was opened
        core.memory.on_edit = self._follow_passages

    @property
    def cue_name(self) -> str:
        return self._kept.name if self._kept else ""

    @property
    def is_current(self) -> bool:
        return self._planner.is_current and self.choices.played is self._directed

    def change(self, values: Values, track_ids: Sequence[str] | None, gesture: Gesture) -> Task:
        yield from self.choices.change(values, track_ids, gesture)
        flagged = self._flags.values
        self._flags.values = {name: flagged[name] for name in flagged if name not in values}

    def forget(self, channel: int | None) -> None:
        forgotten = self._core.forget(channel)

        def again() -> None:
            nonlocal forgotten
            forgotten = self._core.forget(channel)

        self.choices.record_deed(lambda: self._core.recall(forgotten), again)

    def _follow_passages(self, old: Snapshot, new: Snapshot) -> None:
        """Steering belongs to the song's places. With no song, it stays with its notes."""
        self._has_had_song |= bool(old.song_end_beats or new.song_end_beats)
        if not self._has_had_song and (shifts := shifts_between(old, new)):
            self.choices.shift(shifts)
            self.direct()

    def direct(self) -> None:
        """Makes the edits so far heard. It is called between packets, so a bundle acts as one."""
        if (direction := self.choices.played) is not self._directed:
            self._directed = direction
            self._core.direct(direction)
            piece, approved = self._core.memory.snapshot().piece, self._approved.curves
            if approved and approved[:3] == (piece, direction, self.model):
                self._planner.restore(piece, approved.performance)

    def set_lookahead(self, lookahead: Lookahead | None) -> None:
        self._cue, self._flags.lookahead = replace(self._cue, lookahead=lookahead), None
        self._apply_lookahead()

    def _apply_lookahead(self) -> None:
        usual = _A_BAR if self._model_file and self._model_file.needs_bars else Lookahead()
        self._core.delay.change(self._flags.lookahead or self._cue.lookahead or usual)

    def set_model(self, file: ModelFile) -> None:
        self._cue, self._flags.model = replace(self._cue, model=file.reference), None
        self._use(file)

    def _use(self, file: ModelFile) -> None:
        if file != self._planner.file:
            self._planner.use(file)
        self._model_file, self.model = self._planner.file, file.reference
        self._apply_lookahead()

    def set_ports(self, **fields: Any) -> None:
        self._cue = replace(self._cue, ports=self._cue.ports._replace(**fields))
        self._flags.ports = {k: x for k, x in self._flags.ports.items() if k not in fields}
        self._apply_ports()

    def _apply_ports(self) -> None:
        choice = self._cue.ports._replace(**self._flags.ports)
        if choice != self._ports.choice:
            self._core.panic(self._core.now_s)
            self._ports.choose(choice)

    def poll(self) -> None:
        if (file := self._planner.file) and file is not self._model_file:
            # It fell back. A cue that still named the broken one could not start again.
            self.set_model(file)

    def begin(self, cue_name: str | None, open_ports: Callable[[], None]) -> None:
        """No note can arrive yet, so it may take its time. If it fails, nothing is written."""
        kept = None if cue_name is None else self._store.open(cue_name)
        self._load(*self._prepared(kept.cue if kept and not kept.is_new else Cue()))
        open_ports()
        self._kept = kept
        if kept:
            self.keep()
            self._store.set_last_name(kept.name)

    def _prepared(self, cue: Cue) -> tuple[Cue, Choices, ModelFile]:
        """The slow part of loading a cue."""
        try:
            model = self._flags.model or find_model(cue.model)
        except UserError:
            model = find_model("default")
            self._store.notices.append(
                "the cue's model is missing, so the default plays; put it back, or choose one"
            )
        return cue, Choices(cue.direction, self._flags.values), model

    def _load(self, cue: Cue, choices: Choices, model: ModelFile) -> None:
        discard = self._core.memory.discard
        for old in (self._cue, self._approved):
            discard(old.memory.channels.values())
            discard(old.curves.performance.tracks.values() if old.curves else ())
        self._cue = self._approved = cue
        self.choices, self._directed = choices, None
        self._has_had_song = bool(cue.memory.song_end_beats)
        self._use(model)
        self._apply_ports()
        self._core.memory.restore(cue.memory)
        self.direct()

    def open_cue(self, typed: object) -> Task:
        if (yield from aside(self._store.proper_name, typed)) != self.cue_name:
            yield from self._switch_to((yield from aside(self._store.open, typed)), Direction())

    def new_cue(self, typed: object, keeps_tracks: bool = False) -> Task:
        tracks = self.choices.kept.steered(Steering()) if keeps_tracks else Direction()
        yield from self._switch_to((yield from aside(self._store.create, typed)), tracks)

    def duplicate_cue(self, typed: object) -> Task:
        yield from self._save_as((yield from aside(self._store.create, typed)))

    def rename_cue(self, typed: object) -> Task:
        if self._kept is None:
            yield from self.duplicate_cue(typed)
        else:
            yield from aside(self._store.rename, self._kept, typed)
            yield from aside(self._store.set_last_name, self._kept.name)

    def _switch_to(self, kept: KeptCue, if_new: Direction) -> Task:
        if kept.is_new and self._kept is None:  # what was done under no cue becomes this one
            yield from self._save_as(kept)
            return
        cue = Cue(if_new, ports=self._cue.ports) if kept.is_new else kept.cue
        prepared = yield from aside(self._prepared, cue)
        finished: list[None] = []
        self._core.finish_passes(lambda: finished.append(None))
        while not finished:
            yield
        if self._kept is None and self.choices.history.past:
            self._store.notices.append(
                "what was set under no cue is left behind; to keep such work, choose New first"
            )
        self._leave()
        self._load(*prepared)
        yield from self._save_as(kept)

    def _save_as(self, kept: KeptCue) -> Task:
        self._leave()
        self._kept = kept
        self.keep()
        yield from aside(self._store.set_last_name, kept.name)

    def _leave(self) -> None:
        self.keep()
        if self._kept:
            self._kept.close()
        self._kept = None

    def keep(self) -> None:
        """Call it often. It hands the cue over to be saved, if it has changed."""
        cue, direction, memory = self._cue, self.choices.kept, self._core.memory.snapshot()
        played = self.choices.played
        if any(
            direction.strip(str(n)).memory > played.strip(str(n)).memory for n in memory.fleeting
        ):
            memory = cue.memory  # it is only a flag that has turned their memory off
        curves, performance = cue.curves, self._planner.performed.performance
        is_unflagged = direction is played and self.model == cue.model
        is_news = performance.tracks and (curves is None or curves.performance is not performance)
        if self.is_current and is_unflagged and is_news and not memory.fleeting:
            curves = Curves(memory.piece, direction, cue.model, performance)
        if direction is not cue.direction or memory is not cue.memory or curves is not cue.curves:
            self._cue = replace(cue, direction=direction, memory=memory, curves=curves)
        if self._kept and self._kept.cue is not self._cue:
            self._kept.keep(self._cue)
