"""Plots a piece's notes and curves to an image file."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..model.curves.levels import value_of
from ..model.curves.performance import Performance, TrackCurves
from ..model.engine import FRAME_S
from ..model.music.keyswitches import keyswitches
from ..model.music.lanes import DYNAMICS_LANE, FURTHER_LANES
from ..model.music.markings import LEVELS
from ..model.music.notes import sounding
from ..model.music.piece import Piece, Track
from ..model.music.tempo import TempoMap

_MAX_ROWS = 64
_COLOURS = {DYNAMICS_LANE: "#d9730d", **{name: lane.colour for name, lane in FURTHER_LANES.items()}}
_AXIS_DYNAMICS = ("pp", "mp", "f", "fff")


def plot_piece(path: Path, piece: Piece, performance: Performance) -> None:
    """Save a plot of the ensemble's line, and then a row for each track that has a curve."""
    tracks = [track for track in piece.tracks if performance.tracks[track.id].lanes][:_MAX_ROWS]
    has_line, length_s = len(piece.tracks) > 1, float(piece.tempo.seconds(piece.end_beats))
    count = len(tracks) + has_line
    size = min(max(10, length_s / 8), 30), 0.5 + count * (2 if count < 5 else 1.05)
    figure = Figure(size, layout="constrained")
    rows = figure.subplots(count, sharex=True, squeeze=False)[:, 0]
    if has_line:
        rows[0].plot(performance.line.times_s, value_of(performance.line.values), color="#33415c")
        _label_axes(rows[0], "The ensemble")
    for axes, track in zip(rows[has_line:], tracks, strict=True):
        _draw_track(axes, track, performance.tracks[track.id], piece.tempo)
    rows[-1].set_xlabel("seconds")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)


def _draw_track(axes: Axes, track: Track, curves: TrackCurves, tempo: TempoMap) -> None:
    """Plot one track's lanes over its piano roll."""
    switches = keyswitches(track, curves.instrument)
    notes = track.notes_s(tempo)[~switches | switches.all()]
    starts_s, lengths_s, pitches, _ = notes.T
    roll = axes.twinx()
    roll.hlines(pitches, starts_s, starts_s + 0.97 * lengths_s, color="#a9b8c8", linewidth=3)
    roll.set(ylim=(pitches.min() - 4, pitches.max() + 4), yticks=[])
    times_s = np.linspace(0, curves.level.times_s[-1], 20_000)
    # Nothing is drawn through a rest, unless a pedal keeps the curve moving there.
    sent_s = np.append(-np.inf, curves.lanes[DYNAMICS_LANE].messages.times_s)
    since_sent_s = times_s - sent_s[sent_s.searchsorted(times_s) - 1]
    sounds = sounding(notes, times_s) | (since_sent_s < FRAME_S)
    for name, (_, messages) in curves.lanes.items():
        width = 1.4 if name == DYNAMICS_LANE else 0.8
        values = np.where(sounds, messages.held_at(times_s), np.nan)
        axes.plot(times_s, values, color=_COLOURS[name], linewidth=width)
    _label_axes(axes, track.name or f"Channel {track.channel + 1}")


def _label_axes(axes: Axes, title: str) -> None:
    """Give a row its title, and a 0 to 127 axis labelled with dynamics."""
    values = [value_of(LEVELS[name]) for name in _AXIS_DYNAMICS]
    axes.set(ylim=(0, 127), zorder=1, facecolor="none")
    axes.set_yticks(
        values,
        [f"{name} {x:.0f}" for name, x in zip(_AXIS_DYNAMICS, values, strict=True)],
        fontsize=7,
    )
    axes.set_title(title, loc="left", fontsize=9, pad=2, parse_math=False)
