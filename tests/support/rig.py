"""The bridge's real core, service and model in one thread, on a simulated clock."""

import os
import shutil
from collections import Counter, deque
from functools import cache
from types import SimpleNamespace

import numpy as np

from hairpin.bridge.common.clock.lookahead import Lookahead
from hairpin.bridge.common.clock.transport import Transport
from hairpin.bridge.common.messages import ServiceStart, Status
from hairpin.bridge.common.midi import messages as midi
from hairpin.bridge.common.midi.loop_guard import KEY_PRESSURE, PROBE_CONTROLLER, PROBE_KEYS
from hairpin.bridge.common.midi.messages import Event, Origin
from hairpin.bridge.common.midi.ports import Ports
from hairpin.bridge.common.osc import packets as osc
from hairpin.bridge.common.osc.answers import OscOutput
from hairpin.bridge.notes.live.core import Core
from hairpin.bridge.notes.osc_handler import OscHandler
from hairpin.bridge.notes.planner import Planner
from hairpin.bridge.notes.service_link import ServiceLink
from hairpin.bridge.service.documents.choices import UndoGroup
from hairpin.bridge.service.service import Service
from hairpin.model.curves.performance import Performance, TrackCurves
from hairpin.model.curves.performer import Performer
from hairpin.model.engine import Plan
from hairpin.model.files import smf
from hairpin.model.files.song import Song
from hairpin.model.music.curve import Curve
from hairpin.model.runtime import messages
from hairpin.model.runtime.catalog import find_model
from hairpin.model.runtime.devices import performer_on
from hairpin.model.runtime.sockets import private_folder

from .live_bridge import packet
from .material import heard_moments, note_messages


@cache
def _networks(reference):
    return performer_on(find_model(reference), "cpu")


class InlineModel:
    """Answers as the model process does."""

    def __init__(self):
        self.received, self.stalled, self.requests, self.steering = deque(), False, [], None
        self.performed, self.examples = 0, ()
        self._performer = cache(lambda reference: Performer(*_networks(reference).networks))

    def send(self, job):
        if isinstance(job, messages.UseModel):
            self.performer = performer_on(job.file, "cpu")  # with caches of its own
            self.received.append(messages.Ready(job.file.name, "cpu"))
        elif not self.stalled:
            self.requests, self.steering = job.requests, job.steering or self.steering
            self.examples = self.examples if job.examples is None else job.examples
            self.received.append(messages.Planned(self.plan(job.requests)))

    def plan(self, requests):
        return self.performer.plan(requests, self.steering, self.examples)

    def perform(self, file, piece, direction, only=()):
        self.performed += 1
        return self._performer(file.reference).perform(piece, direction, only)

    def stop(self):
        self.stalled = True


class Metronome(InlineModel):
    """For tests that are about the notes: its plans are a saw-tooth, and cost nothing."""

    def plan(self, requests):
        def plan(request):
            values = [30 + 20 * request.now_s % 60] * 2
            lanes = dict.fromkeys(request.settings.lanes, values)
            return Plan([request.now_s, request.now_s + 1], lanes, 4.0)

        return [plan(request) if request.wants_plan else None for request in requests]

    def perform(self, file, piece, direction, only=()):
        self.performed += 1
        return Performance({track.id: TrackCurves() for track in piece.tracks})


class InlineService:
    """Stands for the service's process. Its threads' work is done after each message."""

    def __init__(self, model):
        self.received, self.service, self._model = deque(), None, model

    def send(self, message):
        if self.service is None:
            self.service = Service(
                message, self.received.append, lambda: self._model, lambda _: None
            )
        else:
            self.service.hear(message)
        self.work()

    def work(self):
        with self.service.shared.lock:
            while any(each.perform_next() for each in self.service.workspace.documents):
                pass

    def stop(self, timeout_s=0):
        self.service.close()

    def last_messages(self):
        return list(self.received)


class Rig:
    """`model=None` plays with no network."""

    count = 0
    open = []  # noqa: RUF012

    def __init__(
        self,
        lookahead=None,
        model="default",
        step_s=0.0025,
        curve_only=False,
        cue=None,
        flags=None,
        opened=None,
        is_sent_early=True,
        **values,
    ):
        Rig.count += 1
        self.now, self.step_s = 3700.0, step_s
        self.out, self.warnings, self.models, self.answers = [], [], [], []
        self.sources = []  # where channel 1's curve came from, fifty times a second
        self.echo_s, self._echoes = None, []
        self._kind = InlineModel if model else Metronome
        self.whole = self._kind()  # the model that performs whole pieces
        self.core = Core(128, Transport(), self._sent, self.warnings.append, curve_only)
        self.core.advance(self.now)
        self.planner = Planner(self.core, self._start, self.warnings.append)
        udp = SimpleNamespace(sendto=lambda data, _: self.answers.append(osc.decode(data)))
        self._answers, self._port = OscOutput(udp, 1), f"rig-{os.getpid()}-{Rig.count}"
        flags = {"model": model if model != "default" else None, **(flags or {})}
        self.link = ServiceLink(
            ServiceStart(f"run{Rig.count}", self._port, cue, flags, opened),
            (self.core, self.planner, Ports(self.warnings.append, False), self._answers),
            lambda: Status("cpu", 120, levels=self.core.controls.levels, player=(osc.HOST, 1)),
            self.warnings.append,
            lambda: InlineService(self.whole),
        )
        Rig.open.append(self)
        self.playing = OscHandler(self.core, self.planner, self.link, self._answers, 2)
        if lookahead is not None:
            self.edit(lambda live: live.set_lookahead(Lookahead.parse(lookahead)))
        if not is_sent_early:
            self.do("/sent-early", 0)
        if values:
            self.set(**values)
        self.wait(3 * step_s)

    def close(self):
        if self in Rig.open:
            Rig.open.remove(self)
            self.link.close(0)
            shutil.rmtree(private_folder(self._port))

    def _start(self):
        self.models.append(self._kind())
        return self.models[-1]

    def _sent(self, event):
        self.out.append((self.now, event.data))
        if self.echo_s:
            self._echoes.append((self.now + self.echo_s, event.data))

    @property
    def service(self):
        return self.link.process.service

    @property
    def workspace(self):
        return self.service.workspace

    @property
    def live(self):
        return self.workspace.live

    @property
    def direction(self):
        shown = self.workspace.shown
        return shown.direction_of(shown.music)

    @property
    def piece(self):
        """The one on show."""
        return self.workspace.shown.music.piece

    def mood(self, channel=1):
        return self.direction.strip(str(channel)).settings.mood

    def edit(self, act):
        """Acts on the live document as a panel would, with the pass under way."""
        self.link.send_log()
        with self.service.shared.lock:
            self.workspace.add_current_pass()
            result = act(self.live)
            self.service.publish()
        self.link.process.work()
        self._deliver()
        return result

    def chores(self):
        """What the service does once a second."""
        with self.service.shared.lock:
            self.service.do_chores()
        self._deliver()

    def _deliver(self):
        self.link.poll(self.now)
        while self.link.process.received:
            self.link.poll(self.now)
        self.playing.advance(self.now)
        while self._answers.is_busy:
            self._answers.send_next()

    def commit(self, channel=None):
        """The piece in the file that the panel would give."""
        content = self.edit(lambda live: live.committed(channel and str(channel), True))
        return Song(smf.parse(content, ""), "").piece

    def remembered(self, channel=1):
        """That channel's committed notes, in seconds."""
        piece = self.commit()
        return next(x for x in piece.tracks if x.channel + 1 == channel).notes_s(piece.tempo)

    def committed(self):
        """The piece on show and its curves, with the pass under way."""
        made = self.edit(lambda live: live.curves(live.music))
        return made.piece, made.performance

    def set(self, channel=None, **values):
        self.edit(lambda live: live.change(values, channel and [str(channel)], UndoGroup()))

    def steer(self, steering):
        self.edit(lambda live: live.steer(live.music.key, lambda _: steering, UndoGroup()))

    def post(self, data):
        self.playing.handle(self.now, data, (osc.HOST, 3))
        self._deliver()

    def do(self, address, *values):
        """Sends an OSC message, and returns the errors that it was answered with."""
        self.answers.clear()
        self.post(packet(address, *values))
        return [text for (text,) in self.all("/error")]

    def all(self, address):
        return [values for found, values in self.answers if found == osc.PREFIX + address]

    def send(self, *data):
        self.core.receive(self.now, Event(Origin.MIDI, 0, bytes(data)))

    def wait(self, seconds):
        until = self.now + seconds
        while self.now < until:
            self.now = min(self.now + self.step_s, until)
            while self._echoes and self._echoes[0][0] <= self.now:
                self.send(*self._echoes.pop(0)[1])
            self.core.advance(self.now)
            while self.core.due_in_s(self.now) == 0:
                self.core.advance(self.now)
            self._deliver()
            self.planner.poll(self.now)
            while self.planner.is_busy:
                self.planner.poll(self.now)
            if not self.sources or self.now - self.sources[-1][0] >= 0.02:
                self.sources.append((self.now, self.core.source(1)))

    def leave(self, seconds=601):
        """Waits in long steps, by default until silence has ended the pass."""
        step_s, self.step_s = self.step_s, 1.0
        self.wait(seconds)
        self.step_s = step_s

    def play(self, notes, extra=(), rest_s=0.0):
        """Returns when it began. `extra` holds (time, bytes or function)."""
        began = self.now
        for time_s, what in sorted([*extra, *note_messages(notes)], key=lambda e: round(e[0], 6)):
            self.wait(began + time_s - self.now)
            what() if callable(what) else self.send(*what)
        self.wait(rest_s)
        return began

    def play_in_song(self, notes, position=0.0, extra=(), bpm=120):
        self.core.transport.set_tempo(self.now, bpm)
        self.core.locate(self.now, position)
        self.core.start(self.now)
        began = self.play(notes, extra, rest_s=0.1 + self.now - self.core.delay.heard_s)
        self.core.stop(self.now)
        self.wait(0.2)
        return began

    def curve(self, origin=0.0, controller=1, channel=1):
        return curve_in(self.out, controller, channel).shifted(-origin)

    def heard(self, notes, origin, **which):
        """The level under each moment of `notes`, played at `origin`."""
        return self.curve(origin, **which).held_at(heard_moments(notes))

    def sources_between(self, from_s, until_s):
        return {source for time_s, source in self.sources if from_s <= time_s <= until_s}

    def passed(self):
        """All that came out but for CC 1 and the loop guard's probes."""
        return [
            (time_s, data)
            for time_s, data in self.out
            if (data[0] & 0xF0, data[1:2]) != (0xB0, b"\x01") and not is_probe(data)
        ]


def is_probe(data: bytes) -> bool:
    """Return whether a message is of a kind that the guard sends as a probe."""
    kind = data[0] & 0xF0
    is_pressure = kind == KEY_PRESSURE and data[1] in PROBE_KEYS
    return is_pressure or (kind == 0xB0 and data[1] == PROBE_CONTROLLER)


def curve_in(events, controller=1, channel=1):
    head = bytes((0xB0 | channel - 1, controller))
    points = [(time_s, data[2]) for time_s, data in events if data[:2] == head]
    return Curve.of(*np.reshape(points, (-1, 2)).T)


def still_sounding(events):
    down = Counter()
    for _, data in events:
        key = data[0] & 0x0F, data[1:2]
        if midi.starts_note(data):
            down[key] += 1
        elif midi.ends_note(data):
            down[key] = max(down[key] - 1, 0)
        elif midi.ends_all_notes(data):
            down = Counter({k: n for k, n in down.items() if k[0] != key[0]})
    return +down
