"""Builds the song: at each place and on each channel, the newest pass that had song position."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ....model.music.controllers import ALL_SOUND_OFF, CONTROL
from ....model.music.curve import Floats, nearest_indices
from ....model.music.notes import LENGTH, PITCH, START
from ....model.music.piece import Piece, Span, Track, no_rows
from ....model.music.tempo import Meter, TempoMap
from .played import Pass
from .recording import CLOSING_S, channel_track

OPENING_S = 0.04  # a host chases notes and controllers this soon after it starts
_STOPPING_S = 0.12  # it may fall silent this long before it says that it has stopped
_COVERED_BEATS = 0.02


class LayeredSong(NamedTuple):
    """The piece that results from laying the passes with song position over each other."""

    piece: Piece
    cuts: Mapping[str, Span]  # as in `Pass.cuts`
    keys: frozenset[str]  # of the passes that supply it. It does not depend on the others.


class _Part(NamedTuple):
    """One track of the song, and the span where a stop cut its last notes short, if any."""

    track: Track
    cut: Span | None


# By each track's newest pass, and then its id: the earlier passes under it, and the result.
_cache: WeakKeyDictionary[Pass, dict[str, tuple[list[Pass], _Part]]] = WeakKeyDictionary()


def song_of(passes: Iterable[Pass]) -> LayeredSong:
    """Return the song, built by laying each pass with song position over the earlier ones."""
    passes = [each for each in passes if each.in_song]
    parts, keys = {}, set[str]()
    for track_id in sorted({key for each in passes for key in each.played_ids}, key=int):
        *earlier, last = _layers(track_id, passes)
        cached = _cache.setdefault(last, {})
        if track_id not in cached or cached[track_id][0] != earlier:
            part = _Part(Track(track_id), None)
            for each in (*earlier, last):
                part = _with_pass(part, each)
            cached[track_id] = earlier, part
        parts[track_id] = cached[track_id][1]
        keys |= {each.key for each in (*earlier, last)}
    piece = Piece()
    for index, each in enumerate(x for x in passes if x.key in keys):
        first, last_beats = each.span
        kept = [row for row in piece.sysex if not first - 0.03 <= row[0] <= last_beats]
        tempo = _with_tempo(piece.tempo, each) if index else each.piece.tempo
        sysex = sorted((*kept, *each.piece.sysex), key=lambda row: row[0])
        piece = Piece((), tempo, sysex=tuple(sysex) if each.piece.sysex else piece.sysex)
    piece = replace(piece, tracks=tuple(part.track for part in parts.values()))
    return LayeredSong(piece, {key: x.cut for key, x in parts.items() if x.cut}, frozenset(keys))


def _layers(track_id: str, passes: Sequence[Pass]) -> list[Pass]:
    """Return the passes that supply one track of the song, the oldest first."""
    found: list[Pass] = []
    for each in (x for x in passes if track_id in x.played_ids):
        if not any(each.is_only_a_try(track_id, earlier) for earlier in found):
            found = _not_covered([*found, each])
    return found


def _not_covered(passes: Sequence[Pass]) -> list[Pass]:
    """Return the passes whose spans are not wholly covered by the later ones together."""
    found: list[Pass] = []
    for each in reversed(passes):
        reached = each.span[0]
        for first, last in sorted(later.span for later in found):
            reached = max(reached, last) if first <= reached + _COVERED_BEATS else reached
        if not found or reached < each.span[1] - _COVERED_BEATS:
            found.append(each)
    return found[::-1]


def _with_tempo(old: TempoMap, played: Pass) -> TempoMap:
    """Return the tempo map with the pass's tempos and metres replacing its own in that span."""
    (first, last), new = played.span, played.piece.tempo
    tempos: list[Any] = [row for row in old.tempos if row[0] < first]
    tempos += [(first, new.bpm_at(first)), *(row for row in new.tempos if first < row[0] < last)]
    tempos += [(last, old.bpm_at(last)), *(row for row in old.tempos if row[0] > last)]
    tempos = [row for at, row in enumerate(tempos) if not at or tempos[at - 1][1] != row[1]]
    if len(old.meters) == len(new.meters) == 1:  # one metre all along, and now this one
        return TempoMap(tuple(tempos), new.meters)
    line = old.bar_line_before(first + 0.1)
    meters = {x.start_beats: x for x in old.meters if not first + 0.1 < x.start_beats < last}
    if old.meter_at(first + 0.1)[1:] != (opening := new.meter_at(first + 0.1))[1:]:
        meters[line] = Meter(line, *opening[1:])
    meters |= {x.start_beats: x for x in new.meters if first + 0.1 < x.start_beats <= last + 1}
    return TempoMap(tuple(tempos), tuple(sorted(meters.values())))


def _with_pass(old: _Part, played: Pass) -> _Part:
    """Lay a pass over a track, as a DAW records in replace mode."""
    new, (first, last) = played.piece.track(old.track.id), played.span
    rate = played.piece.tempo.bpm_at(first) / 60
    slack = (OPENING_S + played.jitter_s) * rate
    olds, fresh = old.track.notes, new.notes.copy()
    matches = matching_rows(fresh, olds, slack)
    old_lengths = np.append(olds[:, LENGTH], 0)[matches]

    # A note that the stop or the jump cut short keeps the length that it is known to have.
    is_cut = fresh[:, START] + fresh[:, LENGTH] >= last - (CLOSING_S + played.jitter_s) * rate
    is_known = is_cut & (old_lengths >= fresh[:, LENGTH] - slack) & (matches >= 0)
    fresh[is_known, LENGTH] = old_lengths[is_known]
    cut = old.cut if old.cut and not first <= old.cut[1] < last - slack else None
    cut = played.cuts.get(new.id, cut) if (is_cut & ~is_known).any() else cut

    # A host that starts in mid-note plays that note late. It is the old one, and not a new one.
    is_under = (olds[:, START] < first) & (olds[:, START] + olds[:, LENGTH] > first + slack)
    is_chased = (fresh[:, START] < first + slack) & np.isin(fresh[:, PITCH], olds[is_under, PITCH])
    # Right at either end, an old note may have been left out by chance. It stays, then.
    unsure = _STOPPING_S * rate if played.is_stopped else slack / 2
    stays = (olds[:, START] < first - 1e-6) | (olds[:, START] >= last - unsure)
    stays[matches[matches >= 0]] = False
    notes = _sorted(np.concatenate((olds[stays], fresh[~is_chased | (matches >= 0)])))
    events = _with_events(old.track, new.events, played.span, slack)
    return _Part(channel_track(int(new.id), notes, events), cut)


def _sorted(notes: Floats) -> Floats:
    """Return the notes sorted by start, and then by pitch."""
    return notes[np.lexsort((notes[:, PITCH], notes[:, START]))]


def matching_rows(rows: Floats, others: Floats, within_beats: float) -> np.ndarray:
    """Return for each note the index of the one in `others` with its pitch and start, or -1.

    Each must be the other's nearest, or the strokes of a roll would be mixed up.
    """
    if not len(rows) or not len(others):
        return np.full(len(rows), -1)
    ours, theirs = (x[:, START] + 1e6 * x[:, PITCH] for x in (rows, others))

    def nearest(wanted: Floats, among: Floats) -> np.ndarray:
        """Return for each wanted value the index of the closest one in `among`."""
        order = among.argsort()
        return order[nearest_indices(among[order], wanted)]

    matches = nearest(ours, theirs)
    is_mutual = nearest(theirs, ours)[matches] == np.arange(len(rows))
    return np.where(is_mutual & (np.abs(theirs[matches] - ours) <= within_beats), matches, -1)


def _with_events(old: Track, new: Floats, span: Span, slack: float) -> Floats:
    """Return the track's events, with those in `span` replaced by `new`.

    In mid-track, what a host sends within `slack` of a start or jump is not part of the music.
    """
    places, (first, last) = old.events[:, START], span
    resumes = (old.notes[:1, START] < first - slack).any() or (places < first - slack).any()
    first += slack if resumes else -slack
    last = last - slack / 2 if old.end_beats > last + slack / 2 else last + 1e-3
    before, opening = old.events[places < first], new[new[:, START] < first]
    inside = new[(new[:, START] >= first) & (new[:, START] < last)]
    rows = np.concatenate((before, _changes(opening, before), inside, old.events[places >= last]))
    return rows[rows[:, START].argsort(kind="stable")]


def _changes(opening: Floats, before: Floats) -> Floats:
    """Return the last value of each controller in `opening`, if it differs from `before`'s.

    That drops a host's resets, and the chased values, which only repeat what is in force.
    """

    def in_force(events: Floats) -> dict[tuple[float, float], list[float]]:
        """Return the last event for each controller, and for each other kind of message."""
        return {(row[1], row[2] if row[1] == CONTROL else math.inf): row for row in events.tolist()}

    known = in_force(before) if len(opening) else {}
    changed = [
        row
        for (kind, number), row in in_force(opening).items()
        if (kind != CONTROL or number < ALL_SOUND_OFF)
        and row[1:] != known.get((kind, number), [0, CONTROL, number, 0])[1:]
    ]
    return np.array(changed) if changed else no_rows()
