"""Implements the score view's edits, each as a function that returns a new steering."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from .markings import ERASE, SWELL, Marking, read_marking
from .piece import Span, gaps_in
from .selection import Selection
from .steering import Mark, Nudge, Reroll, Steering, TrackIdOrAll

_DYNAMICS = {"level", "hairpin"}
_NEAR_BEATS = 1e-6
_EASE_BEATS = 1.0


def marking_of(mark: Mark) -> Marking:
    """Return the mark's parsed text, or an empty marking if it is not understood."""
    return read_marking(mark.text) or Marking()


def with_level(steering: Steering, selection: Selection, name: str) -> Steering:
    """Mark a level, such as pp or auto: on the selected bars, or from a clicked place on."""
    return _with_mark(steering, selection, name, _DYNAMICS)


def with_mood(steering: Steering, selection: Selection, mood: str) -> Steering:
    """Mark a mood: on the selected bars, or from a clicked place on."""
    return _with_mark(steering, selection, f"mood={mood}", {"mood"})


def _with_mark(steering: Steering, selection: Selection, text: str, kinds: set[str]) -> Steering:
    """Mark the selection, in place of the marks of those kinds that were made on its bars.

    Marks that hold from a place on stay beneath it, and play again after it.
    """
    assert selection.span
    from_beats, to_beats = selection.span
    for owner in selection.owners:
        if selection.bars:
            steering = _without_spans(steering, selection.bars, owner, kinds)
            steering = steering.marked(from_beats, text, owner, to_beats)
            continue
        # A click within marked bars must be heard there too.
        spans = (x for x in steering.marks if x.track in (None, owner) and x.beats <= from_beats)
        end = max((x.to_beats or 0 for x in spans if marking_of(x).kinds <= kinds), default=0)
        steering = _without_spans(steering, (from_beats, max(end, from_beats)), owner, kinds)
        steering = steering.marked(from_beats, text, owner)
        if owner is not None and end > from_beats + _NEAR_BEATS:
            steering = steering.marked(from_beats, text, owner, end)
    return steering


def _without_spans(
    steering: Steering, span: Span, owner: TrackIdOrAll, kinds: set[str]
) -> Steering:
    """Cut a span out of the owner's marks of those kinds that were made on selected bars."""
    marks: list[Mark] = []
    for mark in steering.marks:
        is_cut = mark.track == owner and mark.to_beats and marking_of(mark).kinds <= kinds
        marks += _mark_outside(mark, span) if is_cut else [mark]
    return replace(steering, marks=Steering.of(marks).marks)


def _mark_outside(mark: Mark, span: Span) -> list[Mark]:
    """Return a mark's parts outside the span. A hairpin or a swell goes if it begins inside."""
    marking = marking_of(mark)
    if mark.to_beats is None or marking.hairpin or marking.swell == SWELL or marking.erases:
        return [] if _is_inside(mark, span) else [mark]
    parts = _parts_outside((mark.beats, mark.to_beats), span)
    return [mark._replace(beats=first, to_beats=last) for first, last in parts]


def _parts_outside(whole: Span, span: Span) -> list[Span]:
    """Return the parts of `whole` that lie before and after the span."""
    return list(gaps_in(whole, [span])) if span[0] < span[1] else [whole]


def erases(eraser: Mark, mark: Mark) -> bool:
    """Return whether `eraser`, a mark with the text ERASE, cancels that marker of the file."""
    if eraser.to_beats is None:
        return mark.track == eraser.track and _is_inside(mark, (eraser.beats, eraser.beats))
    is_dynamic = marking_of(mark).kinds <= _DYNAMICS
    is_inside = _is_inside(mark, (eraser.beats, eraser.to_beats))
    return is_inside and eraser.track in (None, mark.track) and is_dynamic


def _is_inside(mark: Mark, span: Span) -> bool:
    """Return whether the mark lies in the half-open span, or at the place of an empty one."""
    return span[0] - _NEAR_BEATS <= mark.beats < max(span[1] - _NEAR_BEATS, span[0] + _NEAR_BEATS)


def with_hairpin(
    steering: Steering, selection: Selection, text: str, arrival: str, departure: str = ""
) -> Steering:
    """Put a hairpin to the level `arrival` over the selected bars.

    `text` is cresc. or dim. It starts from `departure`, or else from the level that holds there.
    """
    assert selection.bars
    from_beats, to_beats = selection.bars
    for owner in selection.owners:
        inside = from_beats + 4 * _NEAR_BEATS, to_beats
        later = [x for x in steering.marks if x.track == owner and _is_inside(x, inside)]
        cut = _without_spans(Steering(tuple(later)), inside, owner, _DYNAMICS).marks
        marks = Steering.of([*(x for x in steering.marks if x not in later), *cut]).marks
        steering = replace(steering, marks=marks)
        steering = steering.marked(from_beats, f"{departure} {text} to {arrival}", owner, to_beats)
    return steering


def with_swells(
    steering: Steering, selection: Selection, text: str, bars: Sequence[float] = ()
) -> Steering:
    """Put a swell over the selected bars, or one in each bar if `bars` gives the bar lines."""
    assert selection.bars
    first, last = selection.bars
    edges = [first, *(x for x in bars if first + _NEAR_BEATS < x < last - _NEAR_BEATS), last]
    for owner in selection.owners:
        steering = _without_spans(steering, selection.bars, owner, {"swell"})
        for from_beats, to_beats in pairwise(edges):
            steering = steering.marked(from_beats, text, owner, to_beats)
    return steering


def with_accent(steering: Steering, selection: Selection, text: str) -> Steering:
    """Mark an accent, such as sfz or fp, at the start of the selection."""
    assert selection.span
    for owner in selection.owners:
        steering = steering.marked(selection.span[0], text, owner)
    return steering


def rerolled(steering: Steering, selection: Selection) -> Steering:
    """Add a re-roll, which gives a new random take, over the selected bars and tracks."""
    assert selection.bars
    for owner in selection.owners:
        steering = steering.rerolled(*selection.bars, owner)
    return steering


def unlocked(steering: Steering, selection: Selection) -> Steering:
    """Remove the locks from the selected bars and tracks."""
    assert selection.bars
    for owner in selection.owners:
        steering = steering.unlocked(*selection.bars, owner)
    return steering


def cleared(steering: Steering, selection: Selection) -> Steering:
    """Remove the selection's marks, drags and re-rolls. Its locks stay."""
    assert selection.span
    span = selection.span
    marks = [_mark_outside(x, span) if selection.covers(x.track) else [x] for x in steering.marks]
    steering = replace(steering, marks=Steering.of([*chain(*marks)]).marks)
    if not selection.bars:
        return steering
    nudges: list[Nudge] = []
    for nudge in steering.nudges:
        nudges += _nudge_outside(nudge, span) if selection.covers(nudge.track) else [nudge]
    rerolls: list[Reroll] = []
    for reroll in steering.rerolls:
        parts = _parts_outside(reroll[:2], span) if selection.covers(reroll.track) else [reroll[:2]]
        rerolls += [Reroll(*x, reroll.track) for x in parts]
    return replace(steering, nudges=tuple(nudges), rerolls=tuple(rerolls))


def _nudge_outside(nudge: Nudge, span: Span) -> list[Nudge]:
    """Return the parts of a nudge before and after the span, each faded to 0 at the span."""
    places, levels = np.array(nudge.points).T
    if places[-1] <= span[0] or places[0] >= span[1]:
        return [nudge]

    def at(beats: float) -> tuple[float, float]:
        return beats, float(np.interp(beats, places, levels))

    parts = []
    if places[0] < (fades := span[0] - _EASE_BEATS):
        parts.append((*(p for p in nudge.points if p[0] < fades), at(fades), (span[0], 0.0)))
    if places[-1] > (resumes := span[1] + _EASE_BEATS):
        parts.append(((span[1], 0.0), at(resumes), *(p for p in nudge.points if p[0] > resumes)))
    return [Nudge(points, nudge.track) for points in parts]


def with_nudges(steering: Steering, old: Sequence[Nudge], new: Sequence[Nudge]) -> Steering:
    """Replace the nudges that a drag has made so far with those that it makes now."""
    return replace(steering, nudges=(*(x for x in steering.nudges if x not in old), *new))


def swell(span: Span, peak: Span, levels: float, owner: TrackIdOrAll) -> Nudge:
    """Return a nudge that adds `levels` throughout `peak`, and eases to 0 at the ends of `span`."""
    shares = np.linspace(0, 1, 7)
    eased = levels * (1 - np.cos(np.pi * shares)) / 2
    places = [*np.linspace(span[0], peak[0], 7), *np.linspace(peak[1], span[1], 7)]
    points = zip(np.round(places, 4).tolist(), np.append(eased, eased[::-1]).round(3), strict=True)
    by_place = {beats: float(level) for beats, level in points}
    return Nudge(tuple(by_place.items()), owner)


def without_mark(steering: Steering, mark: Mark) -> Steering:
    """Delete a mark. One of the file's own gets an ERASE mark, as the file is never changed."""
    if mark not in steering.marks:
        return steering.marked(mark.beats, ERASE, mark.track)
    return replace(steering, marks=tuple(each for each in steering.marks if each != mark))


def with_mark_moved(steering: Steering, mark: Mark, moved: Mark) -> Steering:
    """Put a mark at the place of `moved`."""
    return without_mark(steering, mark).marked(*moved)
