"""Holds all the annotations of a cue, and derives from them the steering of any of its music."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain

from ..music.direction import Direction
from ..music.edits import marking_of
from ..music.locks import Lock
from ..music.piece import Piece, Span, Track, gaps_in
from ..music.steering import Item, Mark, Reroll, Steering, TrackIdOrAll
from .alignment import Run, align
from .laps import runs_of_lap
from .moving import span_of
from .music import PASSES, SONG, Music
from .placing import (
    Annotation,
    Place,
    Placed,
    count_locked_notes,
    fix_digest,
    fixes_in,
    is_stale,
    placed,
    under_fixes,
    without_overlaps,
)
from .runs import chained, in_place, inverse, outside, without_old
from .versions import Layout, Revision, Versions

_AS_PLAYED = Layout()
_SURE_NOTES = 2  # a lock that would still be partly stale must gain more than this by a slide


@dataclass(frozen=True, eq=False)
class Annotations:
    """Each annotation that the user has made and not deleted, with the music it was made on."""

    made: tuple[Annotation, ...] = ()  # the oldest first
    versions: Versions = field(default_factory=Versions)  # of the song, the file or the project
    passes: Mapping[str, Music] = field(default_factory=dict)  # those steered, by their timelines

    # What plays

    def direction(self, music: Music, settings: Direction) -> Direction:
        """Return the settings of the tracks that are there, with the steering of `music`."""
        is_absent = self.versions.layout.is_absent
        strips = {key: x for key, x in settings.strips.items() if not is_absent(key)}
        steering = Steering.of([x.item for x in self.placed(music, settings)])
        return replace(settings, strips=strips, steering=steering)

    def placed(self, music: Music, settings: Direction) -> list[Placed]:
        """Return each part of an annotation that lies in `music`."""
        if music.timeline == SONG and (revised := self.revised(music)[0]) is not self:
            return revised.placed(music, settings)
        tracks = {track.id: track for track in music.piece.tracks}
        found, locks = list[Placed](), defaultdict[TrackIdOrAll, list[Placed]](list)
        for timeline, layout in self._layouts(music).items():
            for part in chain.from_iterable(self._parts(timeline, layout).values()):
                (locks[part.item.track] if isinstance(part.item, Lock) else found).append(part)
        for track_id, parts in locks.items():
            track, strip = tracks.get(str(track_id)), settings.strip(str(track_id))
            for part in without_overlaps(parts):
                found += under_fixes(part, track, strip.settings) if track else [part]
        return found

    def _parts(self, timeline: str, layout: Layout) -> dict[Annotation, list[Placed]]:
        """Return the parts of each of a timeline's annotations, working out only the new ones."""
        known, parts = _known_parts(timeline, layout), {}
        for annotation in (x for x in self.made if x.timeline == timeline):
            found = known.get(annotation)  # in one step, as another thread may be here too
            parts[annotation] = placed(annotation, layout) if found is None else found
        known.clear()
        known.update(parts)
        return parts

    def _layouts(self, music: Music) -> dict[str, Layout]:
        """Return, for each timeline whose annotations may play in `music`, where its bars lie."""
        if music.timeline == SONG:
            return {SONG: self.versions.layout}
        layouts = {}
        for timeline, old in self.passes.items():
            spans = [y.run.new_span for x in self.made if x.timeline == timeline for y in x.places]
            laps = (lap for lap in old.laps if any(a < lap[1] and b > lap[0] for a, b in spans))
            is_own = timeline == music.timeline
            layouts[timeline] = _AS_PLAYED if is_own else _layout_of(old.piece, tuple(laps), music)
        return layouts

    # What the user does

    def steered(self, music: Music, settings: Direction, steering: Steering) -> "Annotations":
        """Return the annotations that give `steering` in `music`. Only the difference is stored."""
        if music.timeline != SONG:
            return self._edited(music, settings, steering)
        revised, _ = self.revised(music)
        if not revised.versions.piece.tracks:
            revised = replace(revised, versions=replace(revised.versions, piece=music.piece))
        steered = revised._edited(music, settings, steering)
        # One pass of the song is steered as a version of it, but the song stays the present one.
        return steered if music.key == SONG else steered.revised(Music(self.versions.piece))[0]

    def _edited(self, music: Music, settings: Direction, steering: Steering) -> "Annotations":
        """Erase what `steering` lacks of the present music's, and annotate what is new."""
        added, layouts = Counter(steering.tied_to(music.piece).items), self._layouts(music)
        removed = []
        for part in self.placed(music, settings):
            added[part.item] -= 1
            removed += [part] * (added[part.item] < 0)
        made = {annotation: annotation for annotation in self.made}
        for part in removed:
            rests = [x for x in +added if _is_part_of(x, part.item)]
            added.subtract(rests)
            spans = list(gaps_in(part.run.new_span, map(span_of, rests)))
            layout = layouts[part.annotation.timeline]
            made[part.annotation] = _erased(made[part.annotation], part, spans, layout)
        layout = self.versions.layout if music.timeline == SONG else _AS_PLAYED
        new = (_annotation_of(item, music, layout) for item in added.elements())
        passes = {**self.passes, music.timeline: music}
        return replace(self, passes=passes)._with((*made.values(), *new))

    def _with(self, made: Iterable[Annotation]) -> "Annotations":
        """Return these annotations instead, but for any with no place, and only their passes."""
        made = tuple(annotation for annotation in made if annotation.places)
        timelines = dict.fromkeys(
            annotation.timeline for annotation in made if annotation.timeline != SONG
        )
        return replace(self, made=made, passes={x: self.passes[x] for x in timelines})

    def without(self, is_gone: Callable[[str, TrackIdOrAll], bool]) -> "Annotations":
        """Return the annotations without the places whose timeline and key `is_gone` accepts."""

        def left(annotation: Annotation) -> Annotation:
            places = tuple(x for x in annotation.places if not is_gone(annotation.timeline, x.key))
            is_whole = len(places) == len(annotation.places)
            return annotation if is_whole else replace(annotation, places=places)

        return self._with(map(left, self.made))

    # What happens to the music

    def revised(self, music: Music) -> tuple["Annotations", Revision | None]:
        """Return a copy with `music` as its timeline's present version, and any revision."""
        before, piece = self.versions, music.piece
        if music.timeline != SONG:
            old = self.passes.get(music.timeline, music)
            is_grown = (old.piece.digest, old.laps) != (piece.digest, music.laps)
            passes = {**self.passes, music.timeline: music}
            return replace(self, passes=passes) if is_grown else self, None
        if piece.digest == before.piece.digest or not piece.tracks:
            return self, None
        song = [annotation for annotation in self.made if annotation.timeline == SONG]
        if music.source == PASSES and not song:  # its tracks are channels, so nothing can move
            return replace(self, versions=Versions()) if before.piece.tracks else self, None
        steered = [x.run.new_span for annotation in song for x in annotation.places]
        revision = Revision(before, piece, music.source, steered)
        made = (_with_copies(x, revision) if x.timeline == SONG else x for x in self.made)
        after = replace(self, made=tuple(made), versions=revision.versions)
        may_slide = song and revision.is_new and len(piece.tracks) > 1
        return self._with_slid_locks(after) if may_slide else after, revision

    def _with_slid_locks(self, after: "Annotations") -> "Annotations":
        """Let locks follow their own track's notes, where those moved apart from the rest."""
        old, new, slide = self.versions, after.versions, after.versions.count + 1
        slid, made = replace(new.layout, slides=(*new.layout.slides, slide)), []
        were, are = self._parts(SONG, old.layout), after._parts(SONG, new.layout)
        for was, annotation in zip(self.made, after.made, strict=True):
            for key in {x.key for x in are.get(annotation, ()) if isinstance(x.item, Lock)}:
                before, now = old.tracks_by_key.get(key), new.tracks_by_key.get(key)
                if before and now and before.digest != now.digest:
                    runs = [x.run for x in were[was] if x.key == key]
                    annotation = _slid(annotation, key, runs, (before, now), (new.layout, slid))
            made.append(annotation)
        if tuple(made) == after.made:
            return after
        return replace(
            after, made=tuple(made), versions=replace(new.with_layout(slid), count=slide)
        )

    def unmoved_from(self, before: "Annotations") -> "Annotations":
        """Return the annotations at the bar numbers that they had in an earlier version."""
        layout = replace(before.versions.layout, keys=self.versions.layout.keys)
        return replace(self, versions=self.versions.with_layout(layout))

    def also_for(self, first: Music) -> "Annotations":
        """Give the first pass what was marked before anything was played."""
        if self.versions.piece.tracks or self.passes:
            return self
        copies = (replace(annotation, timeline=first.timeline) for annotation in self.made)
        return replace(self, passes={first.timeline: first})._with((*self.made, *copies))


@lru_cache(maxsize=32)
def _known_parts(timeline: str, layout: Layout) -> dict[Annotation, list[Placed]]:
    """Return the cache of the parts that a timeline's annotations last had in a layout."""
    return {}


@lru_cache(maxsize=128)
def _layout_of(old: Piece, laps: tuple[Span, ...], music: Music) -> Layout:
    """Return where those laps of an old pass lie in the music."""
    return Layout(tuple(run for lap in laps for run in runs_of_lap(old, lap, music)))


def _slid(
    lock: Annotation,
    key: TrackIdOrAll,
    runs: list[Run],
    tracks: tuple[Track, Track],
    layouts: tuple[Layout, Layout],
) -> Annotation:
    """Return a lock with places where its track's notes went, if it fits them better there.

    `runs` say where it lay on the first of the `tracks`. The second layout has the new slide.
    """
    (before, now), (plain, slid) = tracks, layouts
    if not any(is_stale(x, now) for x in placed(lock, plain)):
        return lock
    runs = chained(chained(runs, _own_runs(before, now)), inverse(slid.bars))
    tried = replace(lock, places=(*lock.places, *(Place(key, x, slid.slides[-1]) for x in runs)))
    parts = placed(tried, slid)
    gain = count_locked_notes(parts, now) - count_locked_notes(placed(lock, plain), now)
    return tried if gain > _SURE_NOTES * any(is_stale(x, now) for x in parts) else lock


@lru_cache(maxsize=64)
def _own_runs(old: Track, new: Track) -> list[Run]:
    """Return where a track's old bars lie in its new version, going by its own notes alone."""
    was, now = (Piece((replace(track, id=""),)) for track in (old, new))
    return align(was, now, ids_are_stable=True).runs


def _annotation_of(item: Item, music: Music, layout: Layout) -> Annotation:
    """Tie an item to the bars and the track that it lies on."""
    span = span_of(item)
    key = None if item.track is None else layout.keys.get(item.track, item.track)
    places = tuple(Place(key, run) for run in chained([in_place(span)], inverse(layout.bars)))
    tracks = (x for x in music.piece.tracks if x.id == item.track and isinstance(item, Lock))
    fixes = frozenset(fix_digest(fix) for track in tracks for fix in fixes_in(span, track))
    return Annotation(item, places, music.timeline, fixes=fixes)


def _is_part_of(part: Item, whole: Item) -> bool:
    """Return whether `part` is what is left of a lock or a re-roll, once some of it is removed."""
    (first, last), (start, end) = span_of(part), span_of(whole)
    if type(part) is not type(whole) or part.track != whole.track or first < start or last > end:
        return False
    return isinstance(whole, Reroll) or (
        isinstance(whole, Lock) and part == whole.between(first, last)
    )


def _erased(
    annotation: Annotation, part: Placed, spans: Sequence[Span], layout: Layout
) -> Annotation:
    """Return the annotation without the places at which one of its parts plays in those spans."""
    erased, places = [in_place(span) for span in spans], []
    has_slid = any(x.slide for x in annotation.places)
    for place in annotation.places:
        if place.key != part.key:
            runs = [place.run]
        elif has_slid:  # that part goes from wherever it has lain
            runs = without_old([place.run], [x.old_span for x in chained([part.run], erased)])
        else:
            runs = outside([place.run], [x.old_span for x in chained(layout.bars, erased)])
        places += [place._replace(run=run) for run in runs]
    own = [x.run.old_span for x in places if x.key == part.key]
    if isinstance(part.item, Mark) and any(gaps_in(span_of(annotation.item), own)):
        # A mark is deleted with any rest of its span that is not on show.
        shown = () if marking_of(part.item).hairpin else layout.bars
        places = [x for x in places if x.key != part.key or chained([x.run], shown)]
    return replace(annotation, places=tuple(places))


def _with_copies(annotation: Annotation, revision: Revision) -> Annotation:
    """Return the annotation with a place in each copy that the revision made of its music."""
    places = list(annotation.places)
    places += [
        x._replace(run=run) for x in places for run in chained([x.run], revision.copied_bars)
    ]
    for copy, original in revision.copied_tracks.items():
        places += [x._replace(key=copy) for x in places if x.key == original]
    has_copies = len(places) > len(annotation.places)
    return replace(annotation, places=tuple(places)) if has_copies else annotation
