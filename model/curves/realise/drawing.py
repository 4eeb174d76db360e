"""Draws one track of a whole piece: gathers what `realise` needs, and makes its lanes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...music.curve import Curve, Floats, smoothed
from ...music.lanes import DYNAMICS_LANE, FURTHER_LANES, lane_scale_factor
from ...music.locks import Lock
from ...music.notes import PHRASE_REST_S
from ...music.piece import Track
from ...music.steering import Nudge, Steering
from ..ask.asked import Asked, AskedLine, TimedMarking, snapped_to_notes
from ..ask.instructions import Instructions, kept_spans, stepped_levels
from ..ask.leading import Following, kept_phrasing
from ..hear.hearing import HeardTrack
from ..hear.texture import Timing
from ..levels import Scale
from ..own_values import AT_ONCE_S
from ..performance import ENTRY_LEAD_S, Lane
from ..phrase.phrasing import Phrased
from ..phrase.setting_arrays import SettingArrays, settings_over_time
from ..rules import Rules
from .messages import at_hand_speed, gap_s, messages_of
from .ranges import Ranged
from .rolls import firm_at
from .values import further_values, realise

Columns = TypeVar("Columns", bound=tuple[Any, ...])
_LEVEL_PRECISION, _GLIDE_S = 0.1, 2.0
_POINTS_AT_ONCE = 20_000


def _at_points(phrased: Phrased, heard: HeardTrack, may_step: bool) -> Phrased:
    """Resample `phrased` from the track's frames to its points.

    The level may step on a note, and with `may_step` so may the gesture.
    """
    points, frames_s = heard.points, heard.frames_s
    later = (
        frames_s.searchsorted(points.read_s).clip(1, len(frames_s) - 1) if len(frames_s) > 1 else 0
    )
    place = np.interp(points.read_s, frames_s, np.arange(len(frames_s)))
    rows = np.array(np.broadcast_arrays(*phrased))
    read = rows[:, later] + (later - place) * (rows[:, later - 1] - rows[:, later])
    found = Phrased(*read)
    level, in_note = (
        np.interp(points.in_note_s, frames_s, x) for x in (phrased.level, phrased.gesture)
    )
    gesture = found.gesture + may_step * found.imitates * (in_note - found.gesture)
    return found._replace(level=level, gesture=gesture)


def _sliced(columns: Columns, span: slice) -> Columns:
    """Return that span of each column. A column of one value holds for every point."""
    return type(columns)(
        *(
            _sliced(x, span) if isinstance(x, tuple) else x[span] if len(x) > 1 else x
            for x in columns
        )
    )


def _glided(scale: Scale, heard: HeardTrack) -> Scale:
    """Return the scale at each point, on its way to any that began under the note that is held."""
    times_s = heard.points.times_s
    first = times_s.searchsorted(times_s - np.minimum(heard.timing.age_s, _GLIDE_S) - 1e-6)
    rows = np.array((scale.softest, scale.steps, scale.gain))
    sums, index = rows.cumsum(axis=1), np.arange(len(times_s))
    softest, steps, gain = (sums - sums[:, first] + rows[:, first]) / (index + 1 - first)
    return scale._replace(softest=softest, steps=steps, gain=gain)


def _joined(parts: Sequence[Columns], sizes: Sequence[int]) -> Columns:
    """Return several tracks' columns, one track after another."""

    def column(each: Sequence[Any]) -> Any:
        if isinstance(each[0], tuple):
            return _joined(each, sizes)
        if all(len(x) == 1 for x in each):
            return np.concatenate(each).repeat(sizes)
        return np.concatenate([x.repeat(n // len(x)) for x, n in zip(each, sizes, strict=True)])

    return type(parts[0])(*map(column, zip(*parts, strict=True)))


class _Columns(NamedTuple):
    """What `realise` needs, at each point."""

    timing: Timing
    phrased: Phrased
    asked: Asked
    arrays: SettingArrays
    lasting_s: Floats


class _Change(NamedTuple):
    """Whole phrases of a drawing, which must be realised anew."""

    drawing: "Drawing"
    nudged: Floats  # the levels that drags add at each of its points
    span: slice
    columns: _Columns  # of that span


def drawn_with(
    drawings: Collection["Drawing"], nudges: tuple[Nudge, ...], rules: Rules
) -> list["Drawn"]:
    """Realise the drawings with those drags, redoing only the phrases that differ from the last.

    A call costs more than a few phrases do, so the changes that a drag makes go through together.
    """
    changes = [change for x in drawings if (change := x.changed_by(nudges))]
    if 0 < sum(len(x.columns.lasting_s) for x in changes) < _POINTS_AT_ONCE:
        _realise_together(changes, rules)
    else:
        for change in changes:
            _realise_together([change], rules)
    return [x.drawn for x in drawings]


def _realise_together(changes: Sequence[_Change], rules: Rules) -> None:
    """Realise the changes in one call, and give each drawing its share of the result."""
    sizes = [len(x.columns.lasting_s) for x in changes]
    timing, phrased, asked, arrays, lasting_s = changes[0].columns
    if len(changes) > 1:
        timing, phrased, asked, arrays, lasting_s = _joined([x.columns for x in changes], sizes)
        # Each track counts its steps from 0, and two tracks' notes must not share a number.
        is_new = (np.diff(timing.step, prepend=0) != 0) | (timing.entered_s < 1e-4)
        timing = timing._replace(step=is_new.cumsum())
    has_further = any(len(x.drawing.instructions.lanes) > 1 for x in changes)
    *rows, further = realise(timing, phrased, asked, arrays, rules, has_further, lasting_s)
    shares = np.hsplit(np.array([*rows, *further.values()]), np.cumsum(sizes)[:-1])
    for change, own in zip(changes, shares, strict=True):
        change.drawing.take(change, own)


class Drawing:
    """One track's level and gesture at its points, with all that the user asked but for drags."""

    drawn: "Drawn"  # with the last drags, once `drawn_with` has realised it

    def __init__(
        self,
        heard: HeardTrack,
        instructions: Instructions,
        rolls: tuple[TimedMarking, ...],
        climaxes_s: tuple[float, ...],
        phrased: Phrased,
        may_step: bool,
        led: Following | None,
    ) -> None:
        """`rolls` are its own hairpins into a climax, and `climaxes_s` where any roll arrives."""
        markings = tuple(sorted(instructions.markings + rolls, key=lambda x: x.time_s))
        self.heard, self.instructions = heard, instructions._replace(markings=markings)
        self.leaders, self._may_step = led.leaders if led else (), may_step
        if climaxes_s:
            phrased = phrased._replace(gesture=firm_at(climaxes_s, phrased.gesture, heard))
        phrased = _at_points(phrased, heard, may_step)
        times_s = heard.points.times_s
        self._arrays = settings_over_time(instructions.settings, instructions.sections, times_s)
        if instructions.sections:
            self._arrays = self._arrays._replace(scale=_glided(self._arrays.scale, heard))
        holds = np.zeros(len(times_s), bool)
        if (own := instructions.own.get(DYNAMICS_LANE)) and (single := own.single_value()):
            holds, scale = times_s > single[0] - AT_ONCE_S, self._arrays.scale
            mean = np.average(phrased.level, weights=heard.lasting_s * (holds + 1e-9))
            level = scale.level_of(np.clip(single[1], scale.low, scale.high))
            played = np.maximum(phrased.played, holds)
            phrased = phrased._replace(level=phrased.level + holds * (level - mean), played=played)
        share = level = doubles = np.zeros(len(times_s))
        if led:
            read_s = heard.points.in_note_s if may_step else times_s
            share, level, doubles = (np.interp(read_s, heard.frames_s, x) for x in led[:3])
            share = share * ~holds
        beneath = Asked.of_ride(share, level)
        asked = self._asked(beneath.applied_to(phrased.level))
        gesture = phrased.gesture * kept_phrasing(share * (1 - asked.hold), doubles)
        self._phrased, self._unnudged = phrased._replace(gesture=gesture), asked.over(beneath)
        self._beats = heard.tempo.beats(times_s)
        self._nudged = np.full(len(times_s), np.nan)  # the levels that the last drags added
        further = len(FURTHER_LANES) * (len(instructions.lanes) > 1)
        self._rows = np.empty((4 + further, len(times_s)))  # of `Realised`, with those drags
        self._edges = np.append(np.flatnonzero(heard.points.opens), len(times_s))  # of phrases

    def changed_by(self, nudges: tuple[Nudge, ...]) -> "_Change | None":
        """Return the phrases in which those drags differ from the last, ready to be realised."""
        heard = self.heard
        nudged = Steering(nudges=nudges).nudge_at(self._beats, heard.track.id)
        if not len(changed := np.flatnonzero(nudged != self._nudged)):
            return None
        before, after = self._edges.searchsorted(changed[[0, -1]], side="right")
        span = slice(self._edges[before - 1], self._edges[after])
        asked = self._unnudged._replace(pinned=self._unnudged.pinned + nudged)
        columns = _Columns(heard.timing, self._phrased, asked, self._arrays, heard.lasting_s)
        return _Change(self, nudged, span, _sliced(columns, span))

    def take(self, change: "_Change", rows: Floats) -> None:
        """Keep what was realised for a change, and make `drawn` anew."""
        self._nudged, self._rows = change.nudged, self._rows.copy()  # earlier results hold the old
        self._rows[:, change.span] = rows[: len(self._rows)]
        level, base, values, is_free, *further = self._rows
        ranged = self._ranged._replace(base=base, values=values, is_free=is_free)
        self.drawn = Drawn(self, ranged, level, self._asked_steps(), further)

    @cached_property
    def _ranged(self) -> Ranged:
        """What is known of its range before it is realised."""
        heard, arrays, phrased = self.heard, self._arrays, self._phrased
        times_s, lasting_s = heard.points.times_s, heard.lasting_s * heard.points.heard
        low, high = (np.broadcast_to(x, times_s.shape) for x in (arrays.minimum, arrays.maximum))
        is_guessed = (1 - phrased.played) * (1 - self._unnudged.hold) * (1 - phrased.steady)
        return Ranged(times_s, lasting_s, low, low, low, is_guessed, low, high)

    def _asked_steps(self) -> Floats:
        """Return how far the curve may move between points because the user asked for that."""
        moves = np.abs(np.diff(self._unnudged.pinned + self._nudged))
        return self._arrays.scale.steps.max() * moves + self._other_steps

    @cached_property
    def _other_steps(self) -> Floats:
        """The part of those steps that no drag changes."""
        heard, asked, scale = self.heard, self._unnudged, self._arrays.scale
        levels = np.abs(np.diff((asked.accent, asked.in_hairpin)))
        settled_s = Curve(heard.frames_s, heard.played.settled_s).held_at(heard.points.in_note_s)
        is_played = self._phrased.played[1:] > 0
        is_new = (np.diff(settled_s) != 0) * is_played + np.abs(np.diff(asked.hold))
        is_new += asked.in_hairpin[1:] * np.diff(heard.timing.step)
        is_new += self._may_step * self._phrased.imitates[1:]
        if len(scale.low) > 1:
            is_new += (np.diff(scale.low) != 0) | (np.diff(scale.high) != 0)
        return scale.steps.max() * levels.sum(axis=0) + 127 * is_new

    def _asked(self, auto: Floats) -> Asked:
        """Return what the user asked for at each point, with all its sources layered.

        From the top: a chosen guide, markings, a notation program's guide, and stepped values.
        """
        heard, instructions = self.heard, self.instructions
        times_s, guide = heard.points.times_s, instructions.guide
        own = instructions.own.get(DYNAMICS_LANE)
        asked = Asked.of_level(*np.zeros((2, len(times_s))))
        if own and own.single_value() is None:
            steps = own.steps()
            scale = settings_over_time(
                instructions.settings, instructions.sections, steps.times_s
            ).scale
            values = snapped_to_notes(stepped_levels(steps, scale), heard.steps)
            asked = Asked.of_level(*AskedLine(values, float, None).at(times_s)[:2])
        is_chosen = instructions.settings.guide_controller is not None
        written = guide.markings if guide else ()
        for markings in (
            (instructions.markings, written) if is_chosen else (written, instructions.markings)
        ):
            if markings:
                level_at = Curve(times_s, asked.applied_to(auto)).value_at
                line = AskedLine(snapped_to_notes(markings, heard.steps), level_at, heard.steps)
                asked = line.at(times_s).over(asked)
        if guide and not guide.markings:
            has_begun = times_s >= guide.messages.times_s[0] - 3 * AT_ONCE_S
            asked = self._level_from_curve(guide.messages, has_begun).over(asked)
        if instructions.settings.guide and own and len(own.moves_s):
            holds = (own.messages.held_at(times_s + AT_ONCE_S) > 0) | own.moving_at(times_s)
            has_begun = times_s >= own.moves_s[0, 0] - 3 * AT_ONCE_S
            asked = self._level_from_curve(own.messages, holds & has_begun).over(asked)
        return asked

    def _level_from_curve(self, messages: Curve, holds: np.ndarray) -> Asked:
        """Return a user's controller curve, smoothed, as the asked level where `holds` is true."""
        heard = self.heard
        smooth = smoothed(
            heard.frames_s, messages.held_at(heard.frames_s + AT_ONCE_S), PHRASE_REST_S
        )
        level = self._arrays.scale.level_of(np.interp(heard.points.times_s, heard.frames_s, smooth))
        return Asked.of_level(holds * 1.0, holds * level)


@dataclass(frozen=True, eq=False)
class Drawn:
    """A drawing as realised, at its points. Deepen `ranged`, and then call `lanes`."""

    drawing: Drawing
    ranged: Ranged  # the dynamics, with the range that they are to reach
    levels: Floats  # beneath the phrasing
    asked_steps: Floats
    further: Sequence[Floats]  # each further lane, from 0 to 1
    # By track id: the last lanes that were not deepened, and the track and locks that they are for.
    _sent: dict[str, tuple[object, dict[str, Lane]]] = field(default_factory=dict)

    @cached_property
    def level(self) -> Curve:
        """The level beneath the phrasing, thinned so that it is quick to send and store."""
        moves = np.diff(np.floor(self.levels / _LEVEL_PRECISION)) != 0
        is_kept = np.concatenate(([True], moves[:-1] | moves[1:], [True]))[: len(self.levels)]
        return Curve(self.ranged.times_s[is_kept], self.levels[is_kept])

    def lanes(self, dynamics: Floats, track: Track, locks: Sequence[Lock]) -> dict[str, Lane]:
        """Return the messages of each lane for one track of the part, with its locks applied.

        `dynamics` are the values of `ranged`, after any deepening.
        """
        if dynamics is not self.ranged.values:
            return self._lanes(dynamics, track, locks)
        given = track.digest, tuple(locks)
        if track.id not in self._sent or self._sent[track.id][0] != given:
            self._sent[track.id] = given, self._lanes(dynamics, track, locks)
        return self._sent[track.id][1]

    def _lanes(self, dynamics: Floats, track: Track, locks: Sequence[Lock]) -> dict[str, Lane]:
        heard, instructions = self.drawing.heard, self.drawing.instructions
        settings, points, has_range = instructions.settings, heard.points, instructions.has_range
        further = dict(zip(FURTHER_LANES, self.further, strict=False))
        values = {DYNAMICS_LANE: at_hand_speed(points, dynamics, self.asked_steps, has_range)}
        for name in settings.further_lanes:
            if name in instructions.lanes:
                values[name] = further_values(settings, name, further[name], self.levels)
                if name in instructions.own and len(steps := instructions.own[name].steps()):
                    is_set = points.times_s >= steps.times_s[0] - 1e-6
                    values[name] *= lane_scale_factor(steps.held_at(points.times_s + 1e-6) * is_set)
        limits = {DYNAMICS_LANE: self.ranged[-2:]} if has_range else {}
        gaps_s, lanes = gap_s(settings.lanes), {}
        for name, wanted in values.items():
            kept = kept_spans(instructions, name, heard.steps, locks, track, heard.tempo)
            messages = messages_of(points, wanted, limits.get(name), gaps_s[name], kept)
            if track.digest != heard.track.digest and len(track.notes):
                messages = _cut_to_notes(messages, track.notes_s(heard.tempo))
            lanes[name] = Lane(instructions.lanes[name], messages)
        return lanes


def _cut_to_notes(messages: Curve, notes_s: Floats) -> Curve:
    """Return the messages from the first note to the end of the last, with the opening value."""
    from_s, to_s = notes_s[0, 0], notes_s[:, :2].sum(axis=1).max()
    first, stop = messages.times_s.searchsorted((from_s + 1e-6, to_s))
    inside = messages[max(first - 1, 0) : max(stop, 1)]
    return Curve(np.maximum(inside.times_s, from_s - ENTRY_LEAD_S), inside.values)
