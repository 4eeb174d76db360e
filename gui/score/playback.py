"""Plays the selection: through FluidSynth, or to the samplers through Hairpin Out."""

import threading
import time
from dataclasses import replace

from ...bridge.cues.matching import Known, matches
from ...bridge.documents.document import View
from ...bridge.service.client import DocumentClient
from ...model.errors import UserError
from ...model.files.audition import Synth, playable_events
from ...model.music.controllers import ALL_NOTES_OFF, CONTROL, SUSTAIN
from ...model.music.piece import Piece
from ...model.music.selection import Selection
from ..sources.link import Link
from ..widgets.notice import Complaints

_LOADING_S = 0.6  # notes sent while FluidSynth still reads its sounds would come all at once


class Playback:
    def __init__(self, client: DocumentClient, link: Link, complaints: Complaints) -> None:
        self._client, self._link, self._complaints = client, link, complaints
        self._synth: Synth | None = None
        self._thread: threading.Thread | None = None
        self._stopped = threading.Event()
        self._from_s: float | None = None  # in the piece
        self._began_s = 0.0

    def start(self, shown: View, selection: Selection, through_synth: bool) -> None:
        self.stop()
        piece = shown.direction.named(shown.piece) if through_synth else self._routed(shown.piece)
        ids = selection.track_ids or None
        span = selection.bars or ((selection.span or (0.0,))[0], piece.end_beats)
        events = playable_events(piece, shown.performance, ids, span, through_synth)
        if through_synth:
            self._began_s = time.monotonic()
            if not self._synth or not self._synth.is_running:
                self._synth = Synth()
                self._began_s += _LOADING_S
            self._stopped.clear()
            self._thread = threading.Thread(
                target=self._send, args=(self._synth, events), daemon=True
            )
            self._thread.start()
        else:
            self._complaints.when_done(self._client.play(events), self._complaints)
        self._from_s = float(piece.tempo.seconds(span[0]))

    def _routed(self, piece: Piece) -> Piece:
        """A track that has the name of one of the cue's channels goes out on that channel."""
        if not self._link.is_up:
            raise UserError("Hairpin Out needs the bridge; start it, or play through FluidSynth")
        strips = self._link.direction().strips
        channels = [Known(key, strip.name, int(key)) for key, strip in strips.items()]
        found = matches(channels, [Known(x.id, x.name, x.channel + 1) for x in piece.tracks])
        routes = {match.new.id: int(match.old.id) - 1 for match in found}
        tracks = (replace(x, channel=routes.get(x.id, x.channel)) for x in piece.tracks)
        return replace(piece, tracks=tuple(tracks))

    def _send(self, synth: Synth, events: list[tuple[float, int, bytes]]) -> None:
        for time_s, port, data in events:
            if self._stopped.wait(self._began_s + time_s - time.monotonic()):
                break
            if not synth.is_running:
                self._complaints.add(
                    "FluidSynth has ended; check that it can open your audio device"
                )
                break
            synth.send(port, data)
        for port, channel in {(port, data[0] & 0x0F) for _, port, data in events}:
            for controller in (SUSTAIN, ALL_NOTES_OFF):
                synth.send(port, bytes((CONTROL | channel, controller, 0)))

    @property
    def position_s(self) -> float | None:
        """In the piece. None when nothing plays."""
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
