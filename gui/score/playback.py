"""Plays the selection: through FluidSynth, or to the samplers through Hairpin Out."""

import math
import threading
import time
from dataclasses import replace
from itertools import takewhile

from ...bridge.service.client import DocumentClient
from ...bridge.service.documents.document import View
from ...model.curves.performance import Performance
from ...model.errors import UserError
from ...model.files.audition import TimedEvent, flattened, for_synth, playable_events
from ...model.files.smf import NOTE_ON
from ...model.files.synth import Synth, find_font
from ...model.files.writing import Excerpt
from ...model.music.controllers import ALL_NOTES_OFF, CONTROL, SUSTAIN
from ...model.music.piece import Piece
from ...model.music.selection import Selection
from ...model.revision.channels import TrackIdentity, matches
from ..widgets.notice import ErrorLog

_WAKE_S = 0.02  # between looks at whether the bridge still plays
_PREPARE_S = 0.5  # before a loop's end, its next time round is given the newest curves


class Playback:
    """Plays a score window's music, through FluidSynth or through the bridge's MIDI output."""

    def __init__(self, client: DocumentClient, panel: DocumentClient, errors: ErrorLog) -> None:
        """`client` has the music, and `panel` the live channels."""
        self._client, self._panel, self._errors = client, panel, errors
        self._synth: Synth | None = None
        self._thread: threading.Thread | None = None
        self._stopped = threading.Event()
        self._shown, self._span = View(), (0.0, 0.0)
        self._track_ids: tuple[str, ...] = ()
        self._through_synth = self._is_flat = self._loops = False
        self._repeat: list[TimedEvent] = []  # the whole span, for a loop's next time round
        self._clock = 0.0, math.inf  # the time in the piece at which it began, and the real time
        # By port, status and controller: each curve's latest message, and its flat one.
        self._latest: dict[tuple[int, bytes], bytes] = {}
        self._flat: dict[tuple[int, bytes], bytes] = {}

    def start(self, shown: View, selection: Selection, through_synth: bool) -> None:
        """Play the selected tracks and bars; with no bars, from the clicked place or the start."""
        self.stop()
        self._shown, self._through_synth = shown, through_synth
        self._track_ids = selection.track_ids
        self._span = selection.bars or ((selection.span or (0.0,))[0], shown.piece.end_beats)
        if through_synth and not (self._synth and self._synth.is_running):
            self._synth = Synth(find_font())
        self._play_from(self._span[0])

    def follow(self, shown: View, track_ids: tuple[str, ...]) -> None:
        """While playing, take up other tracks at once, and new curves at a loop's next start."""
        if (position_s := self.position_s) is None:
            return
        is_new = shown.is_current and shown.performance is not self._shown.performance
        if track_ids != self._track_ids:
            self._track_ids = track_ids
            self._resume(position_s)
        elif self._loops and is_new and position_s > self._span_s[1] - _PREPARE_S:
            self._shown = shown
            self._repeat = self._events_from(self._span[0])

    def set_loop(self, is_on: bool) -> None:
        self._loops = is_on

    def set_flat(self, is_flat: bool) -> None:
        """Play each curve as a flat line at its mean, or as it is again, without stopping."""
        self._is_flat, position_s = is_flat, self.position_s
        if position_s is not None and self._through_synth:
            for (port, _), data in list(self._latest.items()):
                self._send(port, data)
        elif position_s is not None:
            self._resume(position_s)

    @property
    def _span_s(self) -> list[float]:
        return self._shown.piece.tempo.seconds(self._span).tolist()

    def _resume(self, position_s: float) -> None:
        """Play on from that time, after a change in what is to be heard."""
        self._play_from(min(float(self._shown.piece.tempo.beats(position_s)), self._span[1] - 0.01))

    def _play_from(self, beats: float) -> None:
        """Start the thread that plays the span from that place on."""
        events = self._events_from(beats)
        repeat = events if beats == self._span[0] else self._events_from(self._span[0])
        self.stop()
        self._stopped.clear()
        self._repeat, self._latest = repeat, {}
        self._clock = float(self._shown.piece.tempo.seconds(beats)), math.inf
        self._thread = threading.Thread(target=self._play, args=(events,), daemon=True)
        self._thread.start()

    def _events_from(self, beats: float) -> list[TimedEvent]:
        """Return the messages for the chosen output, from that place to the span's end."""
        piece, curves = self._shown.piece, self._shown.performance
        if self._through_synth:
            piece, curves = for_synth(self._shown.direction.named(piece), curves, find_font())
            self._flat = _flat_messages(piece, curves)
        else:
            piece, curves = self._routed(piece), flattened(curves) if self._is_flat else curves
        chosen = Excerpt(self._track_ids or None, span_beats=(beats, self._span[1]))
        return playable_events(piece, curves, chosen)

    def _routed(self, piece: Piece) -> Piece:
        """Return the piece with each track on the channel of the bridge's track that it matches."""
        strips = self._panel.view.direction.strips
        channels = [TrackIdentity(key, strip.name, int(key)) for key, strip in strips.items()]
        found = matches(
            channels, [TrackIdentity(x.id, x.name, x.channel + 1) for x in piece.tracks]
        )
        routes = {match.new.id: int(match.old.id) - 1 for match in found}
        tracks = (replace(x, channel=routes.get(x.id, x.channel)) for x in piece.tracks)
        return replace(piece, tracks=tuple(tracks))

    def _send(self, port: int, data: bytes) -> None:
        """Send a message to the synth. In flat mode, a curve's value is replaced by its mean."""
        assert self._synth
        if flat := self._flat.get(key := (port, data[:2])):
            self._latest[key] = data
            data = flat if self._is_flat else data
        self._synth.send(port, data)

    def _play(self, events: list[TimedEvent]) -> None:
        """Play the events, and under Loop the whole span again and again, on one steady clock."""
        if self._through_synth and self._synth:
            for _, port, data in takewhile(lambda event: not event[0], events):
                if data[0] & 0xF0 != NOTE_ON:
                    self._send(port, data)
            self._synth.wait_until_loaded()  # or the first notes would come all at once
        from_s, began_s = self._clock = self._clock[0], time.monotonic()
        play_once = self._play_on_synth if self._through_synth else self._play_on_ports
        try:
            while play_once(events, began_s):
                began_s += max(self._span_s[1] - from_s, _WAKE_S)
                if self._stopped.wait(began_s - time.monotonic()) or not self._loops:
                    break
                events, from_s = self._repeat, self._span_s[0]
                # After the computer has slept, it must not hurry to catch up.
                began_s = max(began_s, time.monotonic() - _PREPARE_S)
                self._clock = from_s, began_s
        except UserError as error:
            self._errors.add(str(error))

    def _play_on_synth(self, events: list[TimedEvent], began_s: float) -> bool:
        """Send the events in real time, and release every note. Return False if it was stopped."""
        assert self._synth
        for time_s, port, data in events:
            if self._stopped.wait(began_s + time_s - time.monotonic()):
                break
            if not self._synth.is_running:
                raise UserError("FluidSynth has ended; check that it can open your audio device")
            self._send(port, data)
        for port, channel in {(port, data[0] & 0x0F) for _, port, data in events}:
            for controller in (SUSTAIN, ALL_NOTES_OFF):
                self._send(port, bytes((CONTROL | channel, controller, 0)))
        return not self._stopped.is_set()

    def _play_on_ports(self, events: list[TimedEvent], began_s: float) -> bool:
        """Have the bridge play the events. Return False if it was stopped, here or by Panic."""
        answer, has_begun = self._client.play(events), False
        last_s = events[-1][0] if events else 0
        while not self._stopped.wait(_WAKE_S):
            if answer.done():
                answer.result()
            played_s, since_s = self._client.played_s, time.monotonic() - began_s
            if since_s > last_s - 2 * _WAKE_S:
                return True
            if has_begun and played_s is None:
                return False
            has_begun |= played_s is not None and played_s < since_s  # and not the time before
        return False

    @property
    def position_s(self) -> float | None:
        """Return the playback position in the piece, or None when nothing is playing."""
        from_s, began_s = self._clock
        is_playing = self._thread and self._thread.is_alive()
        return from_s + max(time.monotonic() - began_s, 0) if is_playing else None

    def stop(self) -> None:
        if self._thread:
            self._stopped.set()
            self._thread.join()
            if not self._through_synth:
                self._client.play(None)
        self._thread = None

    def close(self) -> None:
        self.stop()
        if self._synth:
            self._synth.close()


def _flat_messages(piece: Piece, performance: Performance) -> dict[tuple[int, bytes], bytes]:
    """Return the message that holds each curve at its mean, by its port and its first two bytes."""
    flat, messages = flattened(performance).tracks, {}
    for track in piece.tracks:
        for (controller,), curve in flat[track.id].lanes.values():
            data = bytes((CONTROL | track.channel % 16, controller, int(curve.values[0])))
            messages[track.channel // 16, data[:2]] = data
    return messages
