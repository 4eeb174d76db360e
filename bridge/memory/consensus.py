"""An ostinato fits in many places, so the one that it suggests is put to the other channels."""

from collections.abc import Mapping

import numpy as np

from ...model.music.curve import Floats
from ...model.music.notes import PITCH, START
from .draft import Draft, Work, index_at
from .placing import Pairs, Placing, by_pairs, pairs_of, with_places
from .recognition import JITTER_S
from .recorder import Recording

_MOST_DISSENTERS, _MOST_PLACES, _MOST_PROBES = 3, 4, 12
_ALIKE = 0.75
_EDGE_BEATS = 0.1


def agreed(
    draft: Draft, recorded: Mapping[int, Recording], guess: Pairs, span_s: tuple[float, float]
) -> Work[tuple[Pairs, Placing]]:
    """The guess, unless a channel is remembered elsewhere and the rest fit there too."""
    guessed = by_pairs(draft, guess, span_s)
    shares = yield from _known_shares(draft, recorded, guessed)
    dissenters = sorted((n for n in shares if shares[n] < _ALIKE), key=shares.__getitem__)
    best, most = (guess, guessed), sum(shares.values()) + 1 - _ALIKE
    tried = 0
    for channel in dissenters:
        places = yield from _other_places(draft, channel, recorded[channel].notes, guessed)
        for pairs in places:
            placing = by_pairs(draft, pairs, span_s)
            shares = yield from _known_shares(draft, recorded, placing)
            if sum(shares.values()) > most:
                best, most = (pairs, placing), sum(shares.values())
        if (tried := tried + bool(places)) == _MOST_DISSENTERS:
            break
    return best


def _known_shares(
    draft: Draft, recorded: Mapping[int, Recording], placing: Placing
) -> Work[dict[int, float]]:
    """By channel, how much what was played and what is remembered at that place have in common."""
    shares = {}
    for channel, (notes, _) in recorded.items():
        yield
        if len(notes):
            known, (from_beats, to_beats) = draft.track(channel).notes, placing.places[[0, -1]]
            had = index_at(known, to_beats - _EDGE_BEATS) - index_at(known, from_beats)
            found = len(pairs_of(draft, channel, with_places(notes, placing)).places)
            shares[channel] = found / max(len(notes), had)
    return shares


def _other_places(draft: Draft, channel: int, notes: Floats, guessed: Placing) -> Work[list[Pairs]]:
    """Where a few of its notes, spread over the stretch, are remembered at the same speed."""
    known = draft.track(channel).notes
    probes = notes[:: len(notes) // _MOST_PROBES + 1]
    ours_s = draft.tempo.seconds(guessed.beats(probes[:, START]))
    # The first may be a note that the host chased, so the middle one is the anchor.
    anchor = len(probes) // 2
    shifts_s = draft.tempo.seconds(known[known[:, PITCH] == probes[anchor, PITCH], START])
    shifts_s -= ours_s[anchor]
    twins = np.full((len(shifts_s), len(probes)), np.nan)
    for index, pitch in enumerate(probes[:, PITCH]):
        yield
        if len(places := known[known[:, PITCH] == pitch, START]):
            theirs_s, wanted_s = draft.tempo.seconds(places), ours_s[index] + shifts_s
            found = theirs_s.searchsorted(wanted_s - JITTER_S).clip(max=len(places) - 1)
            is_twin = np.abs(theirs_s[found] - wanted_s) <= JITTER_S
            twins[is_twin, index] = places[found[is_twin]]
    yield
    is_found = ~np.isnan(twins)
    counts = is_found.sum(axis=1)
    return [
        Pairs(probes[is_found[row], START], twins[row, is_found[row]], probes[is_found[row], PITCH])
        for row in np.argsort(-counts.astype(np.int8), kind="stable")[:_MOST_PLACES]
        if counts[row] >= _ALIKE * len(probes)
    ]
