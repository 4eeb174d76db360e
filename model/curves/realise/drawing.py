"""Draws one track of a whole piece: gathers what `realise` needs, and makes its lanes."""

from bisect import bisect
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import groupby, zip_longest
from operator import ne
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
from ..hear.points import Points
from ..hear.texture import Timing
from ..levels import Scale
from ..own_values import AT_ONCE_S
from ..performance import ENTRY_LEAD_S, Lane
from ..phrase.phrasing import Phrased
from ..phrase.setting_arrays import SettingArrays, settings_over_time
from ..rules import Rules
from .messages import at_hand_speed, gap_s, messages_of, with_phrases
from .ranges import Ranged
from .rolls import firm_at
from .values import further_values, realise

Columns = TypeVar("Columns", bound=tuple[Any, ...])
Sent = dict[str, tuple[object, dict[str, Lane]]]  # by track id: what else made them, and the lanes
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


class _Phrases(NamedTuple):
    """Whole phrases of a drawing: its points from `first` up to `stop`."""

    drawing: "Drawing"
    first: int
    stop: int


def drawn_with(
    drawings: Collection["Drawing"], nudges: tuple[Nudge, ...], rules: Rules
) -> list["Drawn"]:
    """Realise the drawings with those drags, redoing only the phrases that differ from the last.

    A call costs more than a few phrases do, so the changes that a drag makes go through together.
    """
    changed: list[_Phrases] = []
    for last, alike in groupby(drawings, lambda x: x.nudges):
        differing = [x for pair in zip_longest(last or (), nudges) if ne(*pair) for x in pair if x]
        changed += filter(None, (x.phrases_under(differing) for x in alike))
    are_few = 0 < sum(x.stop - x.first for x in changed) < _POINTS_AT_ONCE
    for together in [tuple(changed)] if are_few else zip(changed):
        _realise_together(together, Steering(nudges=nudges), rules)
    for drawing in drawings:  # also those that the new drags do not reach
        drawing.nudges = nudges
    return [x.drawn for x in drawings]


@lru_cache(1)  # each move of a drag changes the same phrases
def _columns_of(phrases: tuple[_Phrases, ...]) -> _Columns:
    """Return the columns of the phrases, one track's after another's."""
    each = [_sliced(x.columns, slice(first, stop)) for x, first, stop in phrases]
    if len(each) == 1:
        return each[0]
    joined = _joined(each, [x.stop - x.first for x in phrases])
    # Each track counts its steps from 0, and two tracks' notes must not share a number.
    is_new = (np.diff(joined.timing.step, prepend=0) != 0) | (joined.timing.entered_s < 1e-4)
    return joined._replace(timing=joined.timing._replace(step=is_new.cumsum()))


def _realise_together(phrases: tuple[_Phrases, ...], drags: Steering, rules: Rules) -> None:
    """Realise the phrases in one call, and give each drawing its share of the result."""
    timing, phrased, asked, arrays, lasting_s = _columns_of(phrases)
    nudged = [drags.nudge_at(x.beats[first:stop], x.heard.track.id) for x, first, stop in phrases]
    asked = asked._replace(pinned=asked.pinned + np.concatenate(nudged))
    has_further = any(len(x.drawing.instructions.lanes) > 1 for x in phrases)
    *rows, further = realise(timing, phrased, asked, arrays, rules, has_further, lasting_s)
    left = np.array([asked.pinned, *rows, *further.values()])
    for drawing, first, stop in phrases:
        drawing.take(first, stop, left[:, : stop - first], drags.nudges)
        left = left[:, stop - first :]


class Drawing:
    """One track's level and gesture at its points, with all that the user asked but for drags."""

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
        self.has_range = instructions.has_range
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
        phrased, asked = phrased._replace(gesture=gesture), asked.over(beneath)
        self.columns = _Columns(heard.timing, phrased, asked, self._arrays, heard.lasting_s)
        self.beats, self.gaps_s = heard.tempo.beats(times_s), gap_s(instructions.settings.lanes)
        self._edges = [*np.flatnonzero(heard.points.opens).tolist(), len(times_s)]  # of phrases
        self.nudges: tuple[Nudge, ...] | None = None  # the drags in `drawn`, once it is realised
        further = len(FURTHER_LANES) * (len(instructions.lanes) > 1)
        self.drawn = Drawn(self, np.empty((5 + further, len(times_s))), slice(0), {})

    def phrases_under(self, nudges: Sequence[Nudge]) -> _Phrases | None:
        """Return the phrases that those drags reach. Until it is realised, that is all of them."""
        first, stop = 0, len(self.beats)
        if self.nudges is not None:
            own = (x.points for x in nudges if x.track in (None, self.heard.track.id))
            ends = [x[end][0] for x in own for end in (0, -1)] or [0]
            first, stop = self.beats.searchsorted((min(ends), max(ends))).tolist()
        return _Phrases(self, *self._whole_phrases(first, stop)) if first < stop else None

    def _whole_phrases(self, first: int, stop: int) -> tuple[int, int]:
        """Widen a span of points to the edges of the phrases that it touches."""
        edges = self._edges
        return edges[bisect(edges, max(first, 0)) - 1], edges[bisect(edges[:-1], stop - 1)]

    def take(self, first: int, stop: int, realised: Floats, nudges: tuple[Nudge, ...]) -> None:
        """Make `drawn` anew, with what was realised for those points with those drags."""
        rows = self.drawn.rows
        rows = rows.copy() if self.has_range else rows  # its deepening holds the unedited ones
        rows[:, first:stop] = realised[: len(rows)]
        # With a phrase more on each side, since an entry is not sent if it repeats a value.
        changed = slice(*self._whole_phrases(first - 1, stop + 1))
        self.drawn, self.nudges = Drawn(self, rows, changed, self.drawn.sent), nudges

    @cached_property
    def asked_steps(self) -> tuple[float, Floats]:
        """The steps by which the curve may move for each pinned level, and else to each point."""
        heard, (_, phrased, asked, arrays, _) = self.heard, self.columns
        scale = arrays.scale
        levels = np.abs(np.diff((asked.accent, asked.in_hairpin)))
        settled_s = Curve(heard.frames_s, heard.played.settled_s).held_at(heard.points.in_note_s)
        is_played = phrased.played[1:] > 0
        is_new = (np.diff(settled_s) != 0) * is_played + np.abs(np.diff(asked.hold))
        is_new += asked.in_hairpin[1:] * np.diff(heard.timing.step)
        is_new += self._may_step * phrased.imitates[1:]
        if len(scale.low) > 1:
            is_new += (np.diff(scale.low) != 0) | (np.diff(scale.high) != 0)
        return scale.steps.max(), scale.steps.max() * levels.sum(axis=0) + 127 * is_new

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
    """A drawing as realised with some drags. Deepen any `ranged`, and then call `lanes`."""

    drawing: Drawing
    rows: Floats  # at its points: the pinned level, and then each of `Realised`
    changed: slice  # the points in which it may differ from the last
    earlier: Sent  # by the last
    sent: Sent = field(default_factory=dict)

    @cached_property
    def ranged(self) -> Ranged:
        """The dynamics, with the range that they are to reach."""
        _, phrased, asked, arrays, lasting_s = self.drawing.columns
        _, _, base, values, is_free, *_ = self.rows
        low, high = (np.broadcast_to(x, lasting_s.shape) for x in (arrays.minimum, arrays.maximum))
        is_guessed = (1 - phrased.played) * (1 - asked.hold) * (1 - phrased.steady)
        times_s, _, is_heard, *_ = self.drawing.heard.points
        return Ranged(times_s, lasting_s * is_heard, base, values, is_free, is_guessed, low, high)

    @cached_property
    def level(self) -> Curve:
        """The level beneath the phrasing, thinned so that it is quick to send and store."""
        _, levels, *_ = self.rows
        steps = np.floor(levels / _LEVEL_PRECISION)
        moves, is_kept = steps[1:] != steps[:-1], np.ones(len(steps), bool)
        is_kept[1:-1] = moves[:-1] | moves[1:]
        return Curve(self.drawing.heard.points.times_s, levels)[is_kept.nonzero()[0]]

    def lanes(
        self, in_range: Floats | None, track: Track, locks: Sequence[Lock]
    ) -> dict[str, Lane]:
        """Return the messages of each lane for one track of the part, with its locks applied.

        `in_range` are the values of `ranged` after deepening, if it has a range.
        """
        given = track.digest, tuple(locks), None if in_range is None else in_range.tobytes()
        if self.sent.get(track.id, (None, {}))[0] != given:
            last_given, before = self.earlier.get(track.id, (None, {}))
            before, lanes = before if last_given == given else {}, {}
            for name, controllers in self.drawing.instructions.lanes.items():
                messages = self._messages(name, in_range, track, locks, before.get(name))
                lanes[name] = Lane(controllers, messages)
            self.sent[track.id] = given, lanes
        return self.sent[track.id][1]

    def _messages(
        self,
        name: str,
        in_range: Floats | None,
        track: Track,
        locks: Sequence[Lock],
        before: Lane | None,
    ) -> Curve:
        """Return one lane's messages. Where it can, it redoes only what differs from `before`."""
        heard, gap_s = self.drawing.heard, self.drawing.gaps_s[name]
        kept = kept_spans(self.drawing.instructions, name, heard.steps, locks, track, heard.tempo)
        limits = self.ranged[-2:] if in_range is not None and name == DYNAMICS_LANE else None
        is_cut = track.digest != heard.track.digest and len(track.notes)
        if before and not (kept or limits or is_cut):
            points = _sliced(heard.points, self.changed)
            values = self._values(name, None, points, self.changed)
            new = messages_of(points, values, None, gap_s, ())
            return with_phrases(before.messages, new, points, not self.changed.start)
        values = self._values(name, in_range, heard.points, slice(None))
        messages = messages_of(heard.points, values, limits, gap_s, kept)
        if is_cut:  # to its own notes, as one of several tracks of a part
            from_s, to_s = heard.tempo.seconds((track.notes[0, 0], track.end_beats)).tolist()
            return messages.between(from_s, to_s, ENTRY_LEAD_S)
        return messages

    def _values(self, name: str, in_range: Floats | None, points: Points, span: slice) -> Floats:
        """Return a lane's values at `points`, which are that span of its own."""
        pinned, levels, _, dynamics, _, *further = self.rows[:, span]
        if name == DYNAMICS_LANE:
            per_level, others = self.drawing.asked_steps
            steps = per_level * np.abs(pinned[1:] - pinned[:-1]) + others[span][: len(pinned) - 1]
            values = dynamics if in_range is None else in_range
            return at_hand_speed(points, values, steps, in_range is not None)
        instructions, units = self.drawing.instructions, further[[*FURTHER_LANES].index(name)]
        values = further_values(instructions.settings, name, units, levels)
        if name in instructions.own and len(own := instructions.own[name].steps()):
            is_set = points.times_s >= own.times_s[0] - 1e-6
            values *= lane_scale_factor(own.held_at(points.times_s + 1e-6) * is_set)
        return values
