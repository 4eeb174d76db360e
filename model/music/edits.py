"""Implements the score view's edits, each as a function that returns a new steering."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .instruments import AUTO
from .markings import ERASE, LEVEL_NAMES, Marking, read_marking
from .piece import Span
from .selection import Selection
from .steering import Mark, Nudge, Reroll, Steering, TrackIdOrAll

_DYNAMICS = {"level", "hairpin"}
_NEAR_BEATS = 1e-6
_EASE_BEATS = 1.0


def marking_of(mark: Mark) -> Marking:
    """Return the mark's parsed text, or an empty marking if it is not understood."""
    return read_marking(mark.text) or Marking()


def with_level(
    steering: Steering, written: list[Mark], selection: Selection, name: str
) -> Steering:
    """Mark a level (pp, auto...) at the selection. After selected bars the old level returns."""
    return _with_temporary_mark(steering, written, selection, name, "level")


def with_mood(steering: Steering, written: list[Mark], selection: Selection, mood: str) -> Steering:
    """Mark a mood at the selection. After selected bars the old mood returns."""
    return _with_temporary_mark(steering, written, selection, f"mood={mood}", "mood")


def _with_temporary_mark(
    steering: Steering, written: list[Mark], selection: Selection, text: str, kind: str
) -> Steering:
    """Mark a level or a mood (`kind`) at the selection, and restore the old one after it.

    Marks of that kind within selected bars are removed. `written` are the piece's own markers.
    """
    assert selection.span
    obeyed = [*written, *steering.marks]
    from_beats, to_beats = selection.span
    for owner in selection.owners:
        if selection.bars:
            kinds = _DYNAMICS if kind == "level" else {kind}
            steering = _without_marks(steering, selection.span, owner, kinds)
            if kind == "level":
                steering = _with_eraser(steering, written, selection.span, owner)
            after = _text_in_force(obeyed, to_beats, owner, kind)
            steering = steering.marked(to_beats, after, owner)
            # The ensemble's mark reaches every track, so one that had its own gets that again.
            for track in dict.fromkeys(mark.track for mark in obeyed if owner is None):
                if (own := _text_in_force(obeyed, to_beats, track, kind)) != after:
                    steering = steering.marked(to_beats, own, track)
        steering = steering.marked(from_beats, text, owner)
    return steering


def _with_eraser(
    steering: Steering, written: Sequence[Mark], span: Span, owner: TrackIdOrAll
) -> Steering:
    """Add a mark that cancels the file's own dynamics in a span, if it has any there."""
    eraser = Mark(span[0], ERASE, owner, span[1])
    if eraser in steering.marks or not any(erases(eraser, mark) for mark in written):
        return steering
    return steering + Steering((eraser,))


def erases(eraser: Mark, mark: Mark) -> bool:
    """Return whether `eraser`, a mark with the text ERASE, cancels that marker of the file."""
    if eraser.to_beats is None:
        return mark.track == eraser.track and _is_inside(mark, (eraser.beats, eraser.beats))
    is_dynamic = marking_of(mark).kinds <= _DYNAMICS
    is_inside = _is_inside(mark, (eraser.beats, eraser.to_beats))
    return is_inside and eraser.track in (None, mark.track) and is_dynamic


def _text_in_force(marks: list[Mark], beats: float, owner: TrackIdOrAll, kind: str) -> str:
    """Return the mark text for the level or the mood (`kind`) that holds at that place."""
    marking = Marking()
    for mark in sorted(marks, key=lambda mark: mark.beats):
        applies = mark.beats <= beats + _NEAR_BEATS and mark.track in (None, owner)
        if applies and kind in marking_of(mark).kinds and mark.to_beats is None:
            marking = marking_of(mark)
    if kind == "level":
        return AUTO if marking.level is None else LEVEL_NAMES[marking.level]
    return f"mood={dict(marking.changes).get('mood') or AUTO}"


def _is_inside(mark: Mark, span: Span) -> bool:
    """Return whether the mark lies in the half-open span, or at the place of an empty one."""
    return span[0] - _NEAR_BEATS <= mark.beats < max(span[1] - _NEAR_BEATS, span[0] + _NEAR_BEATS)


def _without_marks(
    steering: Steering, span: Span, owner: TrackIdOrAll, kinds: set[str]
) -> Steering:
    """Remove the owner's marks in the span that set nothing but those kinds of thing."""

    def is_removed(mark: Mark) -> bool:
        return mark.track == owner and _is_inside(mark, span) and marking_of(mark).kinds <= kinds

    return replace(steering, marks=tuple(mark for mark in steering.marks if not is_removed(mark)))


def with_hairpin(
    steering: Steering,
    selection: Selection,
    text: str,
    arrival: str,
    departure: str = "",
    written: Sequence[Mark] = (),
) -> Steering:
    """Replace the dynamics in the selected bars with a hairpin to the level `arrival`.

    `text` is cresc. or dim. It starts from `departure`, or else from the level that holds there.
    """
    assert selection.bars
    from_beats, to_beats = selection.bars
    for owner in selection.owners:
        inside = from_beats + 4 * _NEAR_BEATS, to_beats
        steering = _with_eraser(
            _without_marks(steering, inside, owner, _DYNAMICS), written, inside, owner
        )
        steering = steering.marked(from_beats, f"{departure} {text} to {arrival}", owner, to_beats)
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
    removed = [m for m in steering.marks if selection.covers(m.track) and _is_inside(m, span)]
    kept = [mark for mark in steering.marks if mark not in removed]

    def ends_removed_mark(mark: Mark) -> bool:
        """Return whether a mark at the span's end only ended a removed hairpin, level or mood."""
        if abs(mark.beats - span[1]) > _NEAR_BEATS:
            return False
        own = [marking_of(each) for each in removed if each.track == mark.track]
        dynamics = [x for x in own if x.kinds & _DYNAMICS and x.goal is None]
        if marking_of(mark).kinds == {"level"} and dynamics and dynamics[-1].hairpin:
            return True
        own += [marking_of(each) for each in removed if each.track is None]
        earlier = [each for each in kept if each.beats < span[0]]
        return any(
            any(kind in marking.kinds for marking in own)
            and mark.text == _text_in_force(earlier, span[0], mark.track, kind)
            for kind in ("level", "mood")
        )

    steering = replace(steering, marks=tuple(mark for mark in kept if not ends_removed_mark(mark)))
    if not selection.bars:
        return steering
    nudges: list[Nudge] = []
    for nudge in steering.nudges:
        nudges += _nudge_outside(nudge, span) if selection.covers(nudge.track) else [nudge]
    rerolls: list[Reroll] = []
    for reroll in steering.rerolls:
        rerolls += _reroll_outside(reroll, span) if selection.covers(reroll.track) else [reroll]
    return replace(steering, nudges=tuple(nudges), rerolls=tuple(rerolls))


def _reroll_outside(reroll: Reroll, span: Span) -> list[Reroll]:
    """Return the parts of a re-roll that lie before and after the span."""
    first, last, owner = reroll
    parts = (first, min(last, span[0])), (max(first, span[1]), last)
    return [Reroll(*part, owner) for part in parts if part[0] < part[1]]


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


def with_mark_moved(steering: Steering, mark: Mark, beats: float) -> Steering:
    """Move a mark to `beats`. A hairpin that was made on a selection keeps its length."""
    to_beats = None if mark.to_beats is None else mark.to_beats + beats - mark.beats
    return without_mark(steering, mark).marked(beats, mark.text, mark.track, to_beats)
