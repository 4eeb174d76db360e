"""Holds the documents, and keeps the note process supplied with their curves."""

import contextlib
import pickle
import traceback
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace

from ...model import unwritten
from ...model.curves.performance import TrackCurves
from ...model.music.piece import Piece, Span
from ...model.revision.music import SONG, Music
from ...model.runtime.client import ModelClient
from ...model.runtime.sockets import private_folder
from ..common import messages
from ..common.memory.remembered import Reference, Remembered
from ..common.osc.packets import Address
from .commands import CommandRunner
from .cues.store import CueStore
from .documents.choices import Flags
from .documents.document import Shared
from .documents.live import music_of
from .documents.workspace import Workspace, in_background
from .passes.recording import Recording
from .state import Asked, State
from .writer import Writer


class Service:
    """Handles the note process's messages, and publishes every change to the documents."""

    def __init__(
        self,
        start: messages.ServiceStart,
        send: Callable[[object], None],
        new_model: Callable[[], ModelClient],
        run: Callable[[Callable[[], object]], None] = in_background,
    ) -> None:
        self.send, self.shared = send, Shared(new_model, self.warn, self.publish)
        self.position, self.flushes = messages.Position(), 0
        self._start, self._has_heard = start, False  # more of the log, since the last chores
        self._sent: dict[object, object] = {}  # what the note process has, by its kind or key
        self._channels: dict[str, dict[int, object]] = {}  # what was sent, by key and channel
        store, flags = CueStore(self.warn), Flags(**start.flags)
        unwritten.held.update(start.unwritten)
        temporary = start.nameless or private_folder(start.osc_port) / "no.cue.json"
        kept = store.open_temporary(temporary) if start.cue is None else store.open(start.cue)
        recording = Recording(start.run, start.unsaved_s[1])
        with self.shared.lock:
            self.workspace = workspace = Workspace(
                self.shared, store, kept, flags, recording, run, start.keeps_unsaved
            )
            self.writer = Writer(workspace, self._song_position)
            self.state = State(workspace, self.writer, send)
            self._commands = CommandRunner(workspace, self.state, self.writer, self.shared, send)
            if start.opened:
                workspace.opened = workspace.open_file(start.opened, Flags(**start.flags))
            self._live = workspace.live
            self._sync_note_process()

    def warn(self, text: str) -> None:
        self.send(messages.WarnUser(text))

    def _song_position(self) -> float | None:
        """Return the place that is heard, if the song plays with a position."""
        begun = self.workspace.recording.begun
        return self.position.beats if begun and begun.in_song else None

    def hear(self, message: object) -> None:
        """Act on one message from the note process."""
        with self.shared.lock:
            try:
                self._dispatch(message)
            except Exception:  # a fault of ours must not cost the user their open work
                traceback.print_exc()
                self.warn("an internal error in the service; please report it")
            if isinstance(message, messages.Commands):
                self.send(messages.Done())

    def _dispatch(self, message: object) -> None:
        """Dispatch one message by its type. Bytes are a pickled batch of the note log."""
        match message:
            case bytes():
                self._has_heard = True
                if self.workspace.hear(pickle.loads(message)):
                    self.publish()
            case messages.Commands():
                asked, answers = self._commands.run(message)
                self.publish(asked, message.patch)
                for answer in answers:
                    self.send(answer)
            case messages.Status():
                if not self.state.status.tempo:  # the bridge has its ports
                    self.workspace.store.set_last_name(self.workspace.live.kept.name)
                self.state.status = message
                self.publish()
            case messages.Position():
                self.position = message
                self.shared.lock.notify_all()
            case messages.Conducted(level, channel):
                self.writer.conduct(level, None if channel is None else str(channel))
                self.publish()
            case messages.Flushed():
                self.flushes += 1
                self.shared.lock.notify_all()

    def add_current_pass(self) -> None:
        """Have the note process flush its log, and add the pass in progress to the live cue."""
        before = self.flushes
        self.send(messages.Flush())
        self.shared.lock.wait_for(lambda: self.flushes > before, 10)
        self.workspace.add_current_pass()

    def publish(self, asked: Asked = (), patch: Address | None = None) -> None:
        """Save what has changed, and tell the note process, OSC's listeners and the panels."""
        self._sync_note_process()
        self.workspace.keep()
        self.state.send_changes(asked, patch)
        self.send_restart_point()
        self.shared.lock.notify_all()

    def do_chores(self) -> None:
        """Save the pass in progress, retry failed writes and send changes. Call it each second."""
        live = self.workspace.live
        if self._has_heard:
            self._has_heard = False
            live.see_current_pass(self.workspace.recording.so_far())
            self.workspace.keep()
        if live.choices.played.imitates:
            self._sync_note_process()
        with self.shared.unlocked():
            unwritten.write_held()
        self.state.send_changes()
        self.send_restart_point()

    def send_restart_point(self) -> None:
        """Tell the note process the cue, flags and log position for restarting the service."""
        live, recording = self.workspace.live, self.workspace.recording
        start = self._start._replace(
            cue=live.kept.name or None,
            flags=asdict(live.flags),
            nameless=None if live.kept.name else live.kept.path,
            unwritten=unwritten.held.copy(),
        )
        if recording.begun and (live.kept.is_saved or live is not self._live):
            start = start._replace(unsaved_s=(recording.begun.time_s, recording.from_s))
        self._start, self._live = start, live
        self._send_if_changed(messages.ServiceStart, start)

    def _send_if_changed(self, key: object, message: object) -> None:
        """Send a message to the note process, unless it equals the last one sent under `key`."""
        if self._sent.get(key) != message:
            self._sent[key] = message
            self.send(message)

    def _sync_note_process(self) -> None:
        """Send the note process whatever it lacks of the settings, the steering and the curves."""
        live = self.workspace.live
        settings = live.choices.played
        settings = replace(settings, examples=live.examples()) if settings.imitates else settings
        playing = live.lookahead, live.model_file, live.ports, live.is_sent_early
        setup = messages.Setup(settings, *playing, self.writer.is_on)
        self._send_if_changed(messages.Setup, setup)
        followed = {SONG: (Music(live.song.piece), live.song.cuts, 0.0, None)} | {
            x.lap.key: (music_of(x.lap), x.lap.cuts, x.played_at, x.lap_s) for x in live.followed
        }
        is_complete = True
        for key, (music, cuts, played_at, lap_s) in followed.items():
            self._send_if_changed(
                key, Reference(key, live.direction_of(music).steering, played_at, lap_s)
            )
            is_complete &= bool(live.current(music)) or not live.needs_curves(music)
            made = live.latest(music)
            piece, curves = (made.piece, made.performance.tracks) if made else (Piece(), {})
            self._send_remembered(key, piece, curves, cuts)
        if loop := self.workspace.loop():
            self._send_if_changed(messages.Looping, messages.Looping(*loop))
        # A lap that was replayed stays in use until the new version's curves are ready.
        may_forget = is_complete or live is not self._live
        for key in self._channels.keys() - followed.keys() if may_forget else ():
            self._send_remembered(key, Piece(), {}, {})
            self.send(messages.Forget(key))
            del self._channels[key], self._sent[key]

    def _send_remembered(
        self, key: str, piece: Piece, curves: Mapping[str, TrackCurves], cuts: Mapping[str, Span]
    ) -> None:
        """Send the note process each channel of one piece of music that changed or has gone."""
        old, new = self._channels.get(key, {}), {}
        for track in (track for track in piece.tracks if track.id in curves and len(track.notes)):
            channel = int(track.id)
            parts = track, piece.tempo, curves[track.id], cuts.get(track.id)
            new[channel] = parts
            if old.get(channel) != parts:
                self.send(messages.Remember(key, channel, Remembered.of(key, *parts)))
        for channel in old.keys() - new.keys():
            self.send(messages.Remember(key, channel, None))
        self._channels[key] = dict(new)

    def close(self) -> None:
        with self.shared.lock, contextlib.suppress(OSError):
            self.workspace.close()
        self.send(messages.Closed())
