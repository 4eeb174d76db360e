"""Keeps the model process alive, asks it for live plans, and hands them to the core."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from ...model.engine import LiveRequest, Plan
from ...model.errors import UserError
from ...model.music.notes import START
from ...model.music.steering import Steering
from ...model.runtime import messages
from ...model.runtime.catalog import ModelFile
from ...model.runtime.child import Child, Died
from .live.core import Core

STALL_S = 2.0
_BUSY_STALL_S = 15.0  # while it performs a whole piece too
_PERFORM_STALL_S = 300.0
_LOAD_STALL_S = 180.0
_LONGEST_BACK_OFF_S = 30.0
_MAX_REQUESTS = 128  # in one batch
_PLANS_PER_POLL = 16
_CHORD_S = 0.0004  # a batch waits so long for more of a chord, which would else wait for two plans


class Planner:
    """The note process's link to the model process, which it restarts if it dies or stalls.

    One batch of requests is in flight at a time, so a slow model only gets the newest.
    """

    def __init__(self, core: Core, start: Callable[[], Child], warn: Callable[[str], None]) -> None:
        self.ready: messages.Ready | None = None  # None while the model loads
        self.waits_s: deque[float] = deque(maxlen=20_000)  # from each note's arrival to its plan
        self._planned_s: dict[int, float] = {}  # each channel's last note that has a plan
        self._core, self._start, self._warn = core, start, warn
        self._file: ModelFile | None = None
        self._process: Child | None = start()
        self._batch: dict[int, LiveRequest] = {}
        self._in_flight: list[LiveRequest] = []
        self._answered: deque[tuple[LiveRequest, Plan | None]] = deque()
        self._steering: Steering | None = None  # what the process has
        self._examples: object = None
        self._pieces = self._failures = 0
        self._was_ready = False
        self._start_at_s = self._gathered_s = -math.inf
        self._due_s: dict[str, float] = {}  # for each kind of work

    def use(self, now_s: float, file: ModelFile) -> None:
        """Load that model file, unless it is the current one."""
        if file != self._file:
            self._file = file
            self._load(now_s)

    def _load(self, now_s: float) -> None:
        """Tell the model process, if it runs, to load the current file, and set a deadline."""
        if self._process and self._file:
            self._process.send(messages.UseModel(self._file))
            self.ready, self._due_s["load"] = None, now_s + _LOAD_STALL_S

    def close(self) -> None:
        """Kill the model process, which has nothing to save, and drop its pending work."""
        if self._process:
            self._process.stop()
        self._process = self.ready = self._steering = self._examples = None
        self._in_flight, self._batch, self._due_s, self._pieces = [], {}, {}, 0

    def extend_deadlines(self, seconds: float) -> None:
        """Give the model that much longer to answer, after the whole machine has slept."""
        self._due_s = {work: due_s + seconds for work, due_s in self._due_s.items()}

    def poll(self, now_s: float) -> None:
        """Read the model's replies, restart it if needed, request plans, and deliver a few."""
        if self._process is None and now_s >= self._start_at_s:
            self._process = self._start()
            self._load(now_s)
        while self._process and self._process.received:
            self._handle(now_s, self._process.received.popleft())
        if now_s > min(self._due_s.values(), default=math.inf):
            self._restart(now_s, "stalled")
        elif self.ready and not self._in_flight:
            self._ask_for_plans(now_s)
        for _ in range(min(len(self._answered), _PLANS_PER_POLL)):
            request, plan = self._answered.popleft()
            self._core.accept(request, plan)
            self._record_latency(now_s, request, is_planned=bool(plan))

    @property
    def is_busy(self) -> bool:
        """Return whether the next poll has work to do at once."""
        can_ask = bool(self.ready) and not self._in_flight
        return bool(self._answered) or (can_ask and self._core.has_requests)

    def _ask_for_plans(self, now_s: float) -> None:
        """Add a few of the core's requests to the batch, and send the batch once it is complete.

        Gathering takes several calls, so that no note waits for it.
        """
        assert self._process
        core, batch = self._core, self._batch
        if core.has_requests:
            batch.update((request.stream, request) for request in core.requests())
            self._gathered_s = now_s
        if not batch or (core.has_requests and len(batch) < _MAX_REQUESTS):
            return
        if len(batch) < core.active_channels and now_s - self._gathered_s < _CHORD_S:
            return
        job = messages.PlanJob(list(batch.values()))
        if (place := core.place()) and place[0].steering is not self._steering:
            self._steering = place[0].steering
            job = job._replace(steering=replace(self._steering, locks=()))  # the core plays those
        if core.controls.direction.examples is not self._examples:
            job = job._replace(examples=(examples := core.controls.direction.examples))
            self._examples = examples
        self._in_flight, self._batch = job.requests, {}
        self._due_s["plan"] = now_s + (_BUSY_STALL_S if self._pieces else STALL_S)
        self._process.send(job)

    def _handle(self, now_s: float, answer: object) -> None:
        """Act on one message from the model process: plans, a status, a warning or its death."""
        match answer:
            case messages.Planned(plans):
                self._answered += zip(self._in_flight, plans, strict=True)
                self._in_flight, self._due_s["plan"], self._failures = [], math.inf, 0
            case messages.Busy(change):
                self._pieces += change
                self._due_s["piece"] = now_s + _PERFORM_STALL_S if self._pieces else math.inf
                if self._in_flight:
                    self._due_s["plan"] = max(self._due_s["plan"], now_s + _BUSY_STALL_S)
            case messages.Ready():
                self.ready, self._due_s["load"], self._was_ready = answer, math.inf, True
            case messages.Warned(text):
                self._warn(text)
            case Died():
                if not self._was_ready and self._failures >= 2:
                    raise UserError("the model process cannot start; run 'hairpin doctor'")
                self._restart(now_s, "died")

    def _record_latency(self, now_s: float, request: LiveRequest, is_planned: bool) -> None:
        """Add to `waits_s` how long each of the request's new notes waited for its plan."""
        starts_s = request.notes[-8:, START].tolist()
        planned_s = self._planned_s.get(request.stream, -math.inf)
        self._planned_s[request.stream] = starts_s[-1]
        if is_planned:
            self.waits_s.extend(now_s - start_s for start_s in starts_s if start_s > planned_s)

    def _restart(self, now_s: float, what: str) -> None:
        """Kill the model process, warn that it "died" or "stalled", and schedule a restart."""
        self.close()
        self._start_at_s = now_s + min(0.25 * (2**self._failures - 1), _LONGEST_BACK_OFF_S)
        self._failures = min(self._failures + 1, 10)
        self._warn(f"the model process {what} and is being restarted; notes still pass")
