"""Projects for the stand-in for REAPER, and what their lanes would sound like."""

import numpy as np

from hairpin.model.music.notes import end_of
from support.reaper_stand_in.session import TICKS_A_BEAT, Item, Note, Source

AWKWARD = "Vln 1 \"solo\" 'a' $(touch x) `y` ; %PATH% \\ Flöte"


def item(notes, start_beats=0.0, channel=0, controls=()):
    """From notes in seconds at 120 bpm. It lasts whole beats."""
    ticks = 2 * TICKS_A_BEAT
    rows = [Note(round(n.start_s * ticks), round(n.end_s * ticks), channel, *n[2:]) for n in notes]
    length_beats = int(np.ceil(2 * end_of(notes)))
    source = Source(length_beats * TICKS_A_BEAT, rows, sorted(controls))
    return Item(source, start_beats, length_beats)


def lane(item, number=1, channel=0):
    return [c for c in item.source.controls if (c.kind, *c[1:3]) == (0xB0, channel, number)]


def played(item, beats, number=1, channel=0):
    """The lane's values at those places, in the first playing of the item."""
    ticks, _, _, values, shapes, _ = np.array(lane(item, number, channel)).T
    at = item.tick_at(np.asarray(beats, dtype=float))
    latest = np.maximum(ticks.searchsorted(at, side="right") - 1, 0)
    return np.where(shapes[latest], np.interp(at, ticks, values), values[latest])


def miss(item, piece, performance, track_id, name="dynamics", channel=0, span=(0, np.inf)):
    """How far the item's lane lies from the performance, at worst, under its notes."""
    (number, *_), messages = performance.tracks[track_id].lanes[name]
    ticks = [
        np.linspace(n.start, n.end, 6)[1:-1] for n in item.source.notes if n.channel == channel
    ]
    beats = (
        item.start_beats + (np.concatenate(ticks) - item.offset_ticks) / TICKS_A_BEAT / item.rate
    )
    first, end = max(span[0], item.start_beats), min(span[1], item.start_beats + item.length_beats)
    beats = beats[(beats >= first) & (beats < end)]
    # A ramp may lead or trail the steps that it stands for by one message.
    near = [messages.held_at(piece.tempo.seconds(beats) + by_s) for by_s in (-0.02, 0, 0.02, 0.05)]
    values = played(item, beats, number, channel)
    return np.maximum(np.min(near, axis=0) - values, values - np.max(near, axis=0)).max()
