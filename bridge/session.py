"""The user's work in the bridge: the routed channels, a hosted project, and which is on show."""

import time
from collections.abc import Callable, Generator, Sequence

from ..model.curves.performance import Performance
from ..model.errors import UserError
from ..model.music.piece import Piece
from .choices import Choices, Gesture, Values
from .cues.store import CueStore
from .hosting import Done, Hosted, Offer
from .live.core import Core
from .midi.ports import Ports
from .planner import Planner
from .routed import Flags, Routed
from .score.score import Score
from .tasks import Task, Tasks, aside

_CURVES_WAIT_S = 60.0


class Session:
    def __init__(
        self, core: Core, planner: Planner, ports: Ports, warn: Callable[[str], None], flags: Flags
    ) -> None:
        self.core, self.planner, self.ports = core, planner, ports
        self.store, self.tasks = CueStore(), Tasks()
        self.routed = Routed(core, planner, ports, self.store, flags)
        self.revision = 0  # of `score`
        self.shows_hosted = False
        self._warn = warn
        self._hosted: Hosted | None = None
        self._offer: Offer | None = None  # any thread sets it
        self._taken: Offer | None = None
        self._score = Score()

    @property
    def channel_count(self) -> int:
        return 16 * self.ports.choice.width

    @property
    def shown(self) -> Choices:
        return self._hosted.choices if self._hosted and self.shows_hosted else self.routed.choices

    def change_shown(self, values: Values, ids: Sequence[str] | None, gesture: Gesture) -> Task:
        owner = self.routed if self.shown is self.routed.choices else self.shown
        return owner.change(values, ids, gesture)

    def host(self, piece: Piece, project_name: str, done: Done, was: str | None = None) -> None:
        """Puts a host's piece on show. Any thread may call it.

        `done` is called on the note thread with each performance, so it must return at once.
        `was` is the project's name before it was saved under this one.
        """
        waiting = self._offer if self._offer is not self._taken else None
        if waiting and waiting.project == project_name:
            was = was or waiting.was
        self._offer = Offer(piece, project_name, done, was)

    def tell(self, text: str) -> None:
        """Warns the user. Any thread may call it."""
        self.store.notices.append(text)

    def unhost(self) -> None:
        self._offer = None

    def _take(self, offer: Offer | None) -> Task:
        if self._hosted and offer and offer.project == self._hosted.project:
            yield from self._hosted.follow(offer)
            return
        if self._hosted:
            self._hosted.close(self.routed.model)
        self._hosted = None
        if offer:
            try:
                routed = self.routed.choices.kept
                self._hosted = yield from aside(Hosted, self.store, offer, routed)
                self.shows_hosted = True
            except (UserError, OSError) as error:
                self._warn(str(error))

    @property
    def has_work(self) -> bool:
        """Whether `poll` is wanted at every turn."""
        return bool(self._offer is not self._taken or self._hosted or self.core.memory.has_litter)

    def poll(self) -> None:
        self.routed.poll()
        if self._offer is not self._taken and not self.tasks:
            self._taken = self._offer
            self.tasks.add(self._take(self._taken))
        if self._hosted:
            self._hosted.poll(self.planner, self.routed.model)
        if self.store.notices:
            self._warn(self.store.notices.popleft())

    def keep(self) -> None:
        self.routed.keep()
        if self._hosted:
            self._hosted.keep(self.routed.model)

    def close(self) -> None:
        try:
            self.core.finish_passes()
        finally:
            self.keep()
            lost = self.store.close()
            for text in (*self.store.notices, *lost):
                self._warn(text)

    def gather(self, choices: Choices) -> Generator[None, None, tuple[Piece, Performance]]:
        """Waits for the curves of that piece as it is now, with the pass under way."""
        hosted, found = self._hosted, list[tuple[Piece, Performance]]()
        until_s = time.monotonic() + _CURVES_WAIT_S
        if choices is self.routed.choices:
            self.routed.direct()
            self.planner.when_current(lambda *made: found.append(made))
        while not found:
            if hosted and choices is hosted.choices and hosted.is_current(self.routed.model):
                return hosted.performed
            if time.monotonic() > until_s:
                raise UserError("the model has not drawn the curves yet; try again")
            yield
        return found[0]

    def score(self) -> Score:
        """The piece on show. It is the same object until something in it changes."""
        hosted, routed, choices = self._hosted, self.routed, self.shown
        if hosted and choices is hosted.choices:
            name, is_current = hosted.kept.name, hosted.is_current(routed.model)
            piece, performance = hosted.performed
        else:
            name, is_current = routed.cue_name, routed.is_current
            piece, performance = self.planner.performed.piece, self.planner.performed.performance
        score = Score(
            name,
            choices is not routed.choices,
            hosted.kept.name if hosted else "",
            piece,
            choices.played,
            performance,
            is_current,
            bool(choices.history.past),
            bool(choices.history.future),
            routed.choices.played,
        )
        if any(new is not old for new, old in zip(score, self._score, strict=True)):
            self._score, self.revision = score, self.revision + 1
        return self._score
