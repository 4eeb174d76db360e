"""Words `render`'s report: what it did to each track, and which texts it obeyed or did not."""

from collections.abc import Iterator

from ..model.curves.ask.instructions import parse_marks
from ..model.curves.own_values import own_values
from ..model.curves.performance import Cause, Performance, TrackCurves
from ..model.files.reading import unobeyed_texts
from ..model.files.song import Song
from ..model.music.direction import Direction
from ..model.music.lanes import DYNAMICS_LANE
from ..model.music.notes import VELOCITY
from ..model.music.steering import Mark

_LISTED_MARKINGS = 24
_HAIRPIN_CONTROLLERS = 7, 11  # volume, where Finale writes them, and expression

_REMEDIES = {
    Cause.CANNOT_SWELL: " (--shorts sets its velocities, --track overrules)",
    Cause.OWN_CURVE: " (--guide phrases on it, --fill shapes the rest, --replace overrules)",
}


def report(
    song: Song, direction: Direction, performance: Performance, lists_bypassed: bool
) -> Iterator[str]:
    """Yield the report's lines: each track's curves, or why it has none, and the markers read."""
    piece, drawn = song.piece, {key: x for key, x in performance.tracks.items() if x.lanes}
    if piece.is_general_midi and any(
        not direction.strip(x).settings.chosen_controllers for x in drawn
    ):
        yield "a General MIDI song, where CC 1 is vibrato, so CC 11 is used (--cc overrules)"
    for key, curves in drawn.items():
        leaders = " and ".join(direction.name_of(piece.track(x)) for x in curves.follows)
        words = *_curve_summary(curves), *[f"follows {leaders}"] * bool(leaders)
        yield f"{song.sources[key].label}: {', '.join(words)}"
    for key, curves in performance.tracks.items():
        if curves.velocities is not None:
            count = (curves.velocities != piece.track(key).notes[:, VELOCITY]).sum()
            yield f"{song.sources[key].label}: {count} velocities follow the level"
        for reason in curves.reasons if curves.velocities is None or curves.lanes else ():
            if lists_bypassed or reason.cause is not Cause.BYPASSED:
                remedy = _REMEDIES.get(reason.cause, "")
                yield f"{song.sources[key].label}: left alone: {reason}{remedy}"
    yield from _unused_guides(song, direction, drawn)

    def located(mark: Mark) -> str:
        """Return a mark as text, with its bar number and any track."""
        whose = f" for {song.sources[mark.track].label}" if mark.track in song.sources else ""
        return f"in bar {piece.bar_at(mark.beats)}{whose}: {mark.text}"

    obeyed = [mark for mark, _ in parse_marks(piece, direction.steering)[0]]
    yield from (f"obeyed {located(mark)}" for mark in obeyed[:_LISTED_MARKINGS])
    if obeyed[_LISTED_MARKINGS:]:
        yield f"obeyed {len(obeyed) - _LISTED_MARKINGS} more markings"
    for text, bars in unobeyed_texts(song).items():
        remedy = "" if song.unobeyed else " (put the dynamic in a marker of its own)"
        yield f"not obeyed in {bars}: {text}{remedy}"


def _unused_guides(
    song: Song, direction: Direction, drawn: dict[str, TrackCurves]
) -> Iterator[str]:
    """Yield a line for each controller that may hold hairpins, and was not followed."""
    tracks = [x for x in song.piece.tracks if x.id in drawn]
    tracks = [x for x in tracks if direction.strip(x.id).settings.guide_controller is None]
    for number in _HAIRPIN_CONTROLLERS:
        count = sum(
            len(own_values(track.controller(number, song.piece.tempo)).moves_s) > 0
            for track in tracks
            if all(number not in lane.controllers for lane in drawn[track.id].lanes.values())
        )
        if count:
            yield (
                f"CC {number} moves on {count} track{'s' * (count > 1)}; if those are a notation"
                f" program's hairpins, --guide-cc {number} takes the level from them"
            )


def _curve_summary(curves: TrackCurves) -> Iterator[str]:
    """Yield a track's instrument and role, then each lane's CCs, with the range for dynamics."""
    yield from (curves.instrument.replace("auto", "generic"), curves.role)
    for name, (controllers, messages) in curves.lanes.items():
        span = f"{messages.values.min():.0f} to {messages.values.max():.0f}"
        yield f"{span if name == DYNAMICS_LANE else name} on CC {','.join(map(str, controllers))}"
