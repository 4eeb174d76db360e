"""Performs dataset phrases, each alone, as `render` and the bridge would."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...model.curves.performance import Performance
from ...model.curves.performer import Performer
from ...model.music.curve import Curve, Floats
from ...model.music.direction import Direction
from ...model.music.lanes import DYNAMICS_LANE
from ...model.music.piece import Piece, Track
from ...model.music.settings import Settings
from ...model.music.strip import Strip
from ...model.music.tempo import TempoMap
from ..data.dataset import Phrase
from ..progress import progress
from .replay import live_curves

_STREAMS = 64
_FLAT = Curve.of([0], [64])  # for a phrase that is all keyswitches


def in_beats(notes: Floats, tempo: TempoMap) -> Floats:
    """Return the notes with their starts and lengths converted from seconds to beats."""
    starts, ends = tempo.beats([notes[:, 0], notes[:, 0] + notes[:, 1]])
    return np.column_stack((starts, ends - starts, notes[:, 2:]))


def dynamics_curves(performance: Performance) -> dict[str, Curve]:
    """Return each track's dynamics as a step curve, in which a value holds until the next."""
    curves = {}
    for key, track in performance.tracks.items():
        if DYNAMICS_LANE in track.lanes:
            sent = track.lanes[DYNAMICS_LANE].messages
            curves[key] = Curve(sent.times_s.repeat(2)[1:], sent.values.repeat(2)[:-1])
    return curves


def settings_of(phrases: Sequence[Phrase], variation: float, seed: int) -> list[Settings]:
    """Return each phrase's settings with that variation, and with consecutive seeds."""
    return [
        replace(phrase.row.settings, variation=variation, seed=seed + index)
        for index, phrase in enumerate(phrases)
    ]


def whole_phrases(
    performer: Performer, phrases: Sequence[Phrase], phrase_settings: Sequence[Settings]
) -> list[Curve]:
    """Return each phrase's dynamics curve, performed with all its notes known in advance."""
    curves = []
    for phrase, settings in zip(progress(phrases, "shaping"), phrase_settings, strict=True):
        tempo = TempoMap.of_bars(phrase.bars)
        piece = Piece((Track("", notes=in_beats(np.array(phrase.notes), tempo)),), tempo)
        performance = performer.perform(piece, Direction(Strip(settings, is_forced=True)))
        curves.append(dynamics_curves(performance).get("", _FLAT))
    return curves


def live_phrases(
    performer: Performer, phrases: Sequence[Phrase], phrase_settings: Sequence[Settings]
) -> list[Curve]:
    """Return each phrase's dynamics curve, performed live with no look-ahead.

    Many play at once for speed. With `together` at 0, each plays as it would alone.
    """
    curves: dict[str, Curve] = {}
    tempo = TempoMap()
    order = sorted(range(len(phrases)), key=lambda index: phrases[index].notes[-1].start_s)
    for start in progress(range(0, len(order), _STREAMS), "playing live"):
        batch = order[start : start + _STREAMS]
        tracks = [Track(str(i), notes=in_beats(np.array(phrases[i].notes), tempo)) for i in batch]
        strips = {
            str(i): Strip(replace(phrase_settings[i], together=0), is_forced=True) for i in batch
        }
        curves |= live_curves(performer, Piece(tuple(tracks)), Direction(strips=strips))
    return [curves.get(str(index), _FLAT) for index in range(len(phrases))]
