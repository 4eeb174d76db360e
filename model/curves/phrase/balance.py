"""Works out the balance between tracks: which has the melody, and which double each other."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...engine import Kind
from ...music.curve import Floats, ramp
from ..hear.hearing import HeardTrack
from ..hear.texture import Texture
from ..levels import Number
from ..rules import Rules


class Role(NamedTuple):
    """What a role means for the balance."""

    levels: float  # against the conductor's line
    claim: float  # added to the claim on the tune, where the user chose that role


ROLES = {
    "main_melody": Role(0.55, 1.0),
    "sub_melody": Role(0.15, -0.2),
    "riff": Role(0.0, -0.5),
    "accompaniment": Role(-0.3, -1.0),
    "bass": Role(-0.4, -1.0),
    "pad": Role(-0.45, -1.0),
}
_CLAIM_SCALE = 0.13  # a claim this far under the best keeps a third of the tune's lift


class EnsembleContext(NamedTuple):
    """What one track needs to know of the rest of the ensemble, at each of its frames."""

    trust: float  # how much the conductor has to go on: 0 for a track that is alone
    conducted: Floats  # the conductor's level
    played: Floats  # how far to follow the tracks whose velocities are played
    played_level: Floats  # their level
    lead: Floats  # 1 where it has the tune


class Member(NamedTuple):
    """A pitched track, with its role and velocity settings."""

    heard: HeardTrack
    role: str
    velocity_setting: float


def conductor_trust(tracks: int) -> float:
    """Return how far to follow the conductor: 0 for one track, rising to 1 for three or more."""
    return min(max((tracks - 1) / 2, 0), 1)


def melody_claim(tuneful: Number, kind: Kind, role: str) -> Number:
    """Return a track's score as the melody: its tunefulness, adjusted for its role and kind."""
    chosen = ROLES[role].claim if role in ROLES else 0
    return tuneful + chosen - 2 * _CLAIM_SCALE * (kind != "sustained")


def melody_share(claim: Floats, best: Floats | float) -> Floats:
    """Return how far each claim counts as the melody, 0 to 1, given the ensemble's best claim.

    A weak claim gets 0 even if it is the best, so music without a melody has no lead.
    """
    return np.exp(np.minimum(claim - best, 0) / _CLAIM_SCALE) * ramp(claim / _CLAIM_SCALE, 1, 3)


def balance_of(lead: Number, role_levels: Floats | float, together: Floats | float = 1.0) -> Floats:
    """Return the levels that a chosen role adds, or if that is NaN, a share `lead` of the tune."""
    tune, inner = ROLES["main_melody"].levels, ROLES["accompaniment"].levels
    return np.where(np.isnan(role_levels), together * (inner + (tune - inner) * lead), role_levels)


def with_doubling(
    share: Number, level: Number, doubled: Number, its_level: Number
) -> tuple[Number, Number]:
    """Return how far to follow played velocities, and their level, from the ensemble's two.

    A track that doubles a played one takes that one's level, whatever the others do.
    """
    both = share + doubled * (1 - share)
    return both, (doubled * its_level + (1 - doubled) * share * level) / (both + 1e-9)


class EnsembleBalance:
    """The melody, doublings and shared velocity level of a whole piece's pitched tracks."""

    def __init__(self, frame_count: int, members: Sequence[Member]) -> None:
        # These arrays hold all the tracks' frames, one track after another.
        cuts = np.cumsum([len(member.heard.frames) for member in members])[:-1]
        textures = [member.heard.texture for member in members]
        frames = np.concatenate([member.heard.frames for member in members])
        signature = np.concatenate(
            [x.signatures[x.timing.step] * x.timing.sounds for x in textures]
        )
        keys = np.where(signature, signature * frame_count + frames, -1 - np.arange(len(frames)))
        doubling = np.unique(keys, return_inverse=True)[1]

        claims = np.concatenate(
            [melody_claim(x.texture.tuneful, x.voice.kind, role) for x, role, _ in members]
        )
        shared, best = np.full(len(frames), -np.inf), np.full(frame_count, -np.inf)
        np.maximum.at(shared, doubling, claims)
        np.maximum.at(best, frames, claims)

        def by_track(values: Floats) -> dict[HeardTrack, Floats]:
            return dict(zip((x.heard for x in members), np.split(values, cuts), strict=True))

        self.leads = leads = by_track(melody_share(shared[doubling], best[frames]))
        # It is lazy, since an edited track is drawn first.
        self.role = cache(lambda heard: _main_role(heard.texture, leads[heard]))

        level, varies, deliberate, _ = (
            np.concatenate(x) for x in zip(*(m.heard.played for m in members), strict=True)
        )
        shares = np.repeat([x.velocity_setting for x in members], [len(x.pitch) for x in textures])
        count, weight, total = (
            np.bincount(frames, column, frame_count)
            for column in (None, shares * varies, shares * varies * level)
        )
        self.played = weight / np.maximum(count, 1), total / (weight + 1e-9)
        heard, summed = (
            np.bincount(doubling, shares * deliberate * x)[doubling] for x in (1, level)
        )
        self._doubled = [by_track(x) for x in (np.minimum(heard, 1), summed / (heard + 1e-9))]

    def velocity_context(self, heard: HeardTrack, rules: Rules) -> tuple[Floats, Floats]:
        """Return how far a member should follow the ensemble's velocities, and their level."""
        share, level = (column[heard.frames] for column in self.played)
        doubled, its_level = (column[heard] for column in self._doubled)
        return with_doubling(share, level, rules.doublings * doubled, its_level)


def _main_role(texture: Texture, lead: Floats) -> str:
    """Return the role, such as main_melody or pad, that the track has most of the time."""
    timing = texture.timing
    heard = np.flatnonzero(timing.sounds | ~timing.sounds.any())[::7]  # a sample is enough
    is_low, is_long = texture.pitch < 50, timing.age_s + timing.note_left_s > 1
    shares = {
        "main_melody": lead,
        "bass": is_low * (1 - texture.chordal),
        "riff": texture.steady,
        "pad": is_long,
        "sub_melody": 2 * lead,
    }
    return next((name for name, x in shares.items() if 2 * x[heard].mean() > 1), "accompaniment")
