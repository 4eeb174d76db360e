"""Plays the selection: through FluidSynth, or to the samplers through Hairpin Out."""

import math
import threading
import time
from dataclasses import replace
from itertools import takewhile

from ...bridge.documents.document import View
from ...bridge.service.client import DocumentClient
from ...model.curves.performance import Performance
from ...model.files.audition import TimedEvent, flattened, for_synth, playable_events
from ...model.files.smf import NOTE_ON
from ...model.files.synth import Synth, find_font
from ...model.music.controllers import ALL_NOTES_OFF, CONTROL, SUSTAIN
from ...model.music.piece import Piece
from ...model.music.selection import Selection
from ...model.revision.channels import TrackIdentity, matches
from ..widgets.notice import ErrorLog


class Playback:
    """Plays a score window's music, through FluidSynth or through the bridge's MIDI output."""

    def __init__(self, client: DocumentClient, panel: DocumentClient, errors: ErrorLog) -> None:
        """`client` has the music, and `panel` the live channels."""
        self._client, self._panel, self._errors = client, panel, errors
        self._synth: Synth | None = None
        self._thread: threading.Thread | None = None
        self._stopped = threading.Event()
        self._from_s: float | None = None  # in the piece
        self._began_s = math.inf
        self._playing: tuple[View, Selection] | None = None
        self._is_flat = False
        # By port, status and controller: each curve's latest message, and its flat one.
        self._latest: dict[tuple[int, bytes], bytes] = {}
        self._flat: dict[tuple[int, bytes], bytes] = {}

    def start(self, shown: View, selection: Selection, through_synth: bool) -> None:
        """Play the selected tracks and bars; with no bars, from the clicked place or the start."""
        self.stop()
        ids, self._playing = selection.track_ids or None, (shown, selection)
        span = selection.bars or ((selection.span or (0.0,))[0], shown.piece.end_beats)
        if through_synth:
            piece, curves = for_synth(
                shown.direction.named(shown.piece), shown.performance, font := find_font()
            )
            if not self._synth or not self._synth.is_running:
                self._synth = Synth(font)
            self._latest, self._flat, self._began_s = {}, _flat_messages(piece, curves), math.inf
            self._stopped.clear()
            events = playable_events(piece, curves, ids, span)
            self._thread = threading.Thread(
                target=self._play, args=(self._synth, events), daemon=True
            )
            self._thread.start()
        else:
            curves = flattened(shown.performance) if self._is_flat else shown.performance
            events = playable_events(self._routed(shown.piece), curves, ids, span)
            self._errors.when_done(self._client.play(events), self._errors)
        self._from_s = float(shown.piece.tempo.seconds(span[0]))

    def set_flat(self, is_flat: bool) -> None:
        """Play each curve as a flat line at its mean, or as it is again, without stopping."""
        self._is_flat, position_s = is_flat, self.position_s
        if self._thread and self._synth:
            for (port, _), data in list(self._latest.items()):
                self._send(self._synth, port, data)
        elif self._playing and position_s is not None:
            shown, selection = self._playing
            end_beats = selection.bars[1] if selection.bars else shown.piece.end_beats
            span = min(float(shown.piece.tempo.beats(position_s)), end_beats - 0.01), end_beats
            self.start(shown, selection._replace(span=span), False)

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

    def _send(self, synth: Synth, port: int, data: bytes) -> None:
        """Send a message to the synth. In flat mode, a curve's value is replaced by its mean."""
        if (key := (port, data[:2])) in self._flat:
            self._latest[key] = data
            data = self._flat[key] if self._is_flat else data
        synth.send(port, data)

    def _play(self, synth: Synth, events: list[TimedEvent]) -> None:
        """Send the events to the synth in real time until stopped, then release every note."""
        for _, port, data in takewhile(lambda event: not event[0], events):
            if data[0] & 0xF0 != NOTE_ON:
                self._send(synth, port, data)
        synth.wait_until_loaded()  # or the first notes would come all at once
        self._began_s = time.monotonic()
        for time_s, port, data in events:
            if self._stopped.wait(self._began_s + time_s - time.monotonic()):
                break
            if not synth.is_running:
                self._errors.add("FluidSynth has ended; check that it can open your audio device")
                break
            self._send(synth, port, data)
        for port, channel in {(port, data[0] & 0x0F) for _, port, data in events}:
            for controller in (SUSTAIN, ALL_NOTES_OFF):
                synth.send(port, bytes((CONTROL | channel, controller, 0)))

    @property
    def position_s(self) -> float | None:
        """Return the playback position in the piece, or None when nothing is playing."""
        if self._from_s is None:
            return None
        if self._thread:
            played_s = time.monotonic() - self._began_s if self._thread.is_alive() else None
        else:
            played_s = self._client.played_s
        return None if played_s is None else self._from_s + max(played_s, 0)

    def stop(self) -> None:
        if self._thread:
            self._stopped.set()
            self._thread.join()
        elif self._from_s is not None:
            self._client.play(None)
        self._thread = self._from_s = None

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
