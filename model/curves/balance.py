"""Works out the balance between tracks: which has the melody, and which double each other."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..engine import FRAME_S, Kind, Shape
from ..music.curve import Floats, ramp, smoothed
from .hearing import HeardTrack
from .levels import Number
from .rules import Rules
from .texture import Texture

TUNE_LEVELS, ACCOMPANIMENT_LEVELS = 0.55, -0.3  # against the conductor's line
# For a role that the user chose: its level, and what it adds to the claim on the tune.
ROLES = {
    "main_melody": (TUNE_LEVELS, 1.0),
    "sub_melody": (0.15, -0.2),
    "riff": (0.0, -0.5),
    "accompaniment": (ACCOMPANIMENT_LEVELS, -1.0),
    "bass": (-0.4, -1.0),
    "pad": (-0.45, -1.0),
}
_STRUCK_CLAIM = -0.3
_DRIFT_S, _LIFT_S = 3.2, 9.0
_LOWEST_DRIFT = -0.4
_CLAIM_SCALE = 0.13  # a claim this far under the best keeps a third of the tune's lift
_SIGNATURES, _RHYTHMS = 13**3, 1024
FIRST_FULL_SIGNATURE = 13**2  # lower ones are of a phrase's first two notes, which say too little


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


class ShapeWithDrift:
    """A player's shape and its slow moving average, the drift."""

    def __init__(self, frames_s: Floats, shape: Shape) -> None:
        self.shape, self.drift = shape, smoothed(frames_s, shape.line + shape.gesture, _DRIFT_S)
        line, gesture = (lift_for(smoothed(frames_s, part, _DRIFT_S)) for part in shape)
        self.lift = gesture + smoothed(frames_s, line, _LIFT_S)  # a falling phrase must still fall


def lift_for(drift: Floats) -> Floats:
    """Return the levels to add, so that a line's slow mean stays near its level."""
    return np.maximum(_LOWEST_DRIFT - drift, 0)


def conductor_trust(tracks: int) -> float:
    """Return how far to follow the conductor: 0 for one track, rising to 1 for three or more."""
    return min(max(0.55 * (tracks - 1), 0), 1)


def melody_claim(tuneful: Number, kind: Kind, role: str) -> Number:
    """Return a track's score as the melody: its tunefulness, adjusted for its role and kind."""
    return tuneful + ROLES.get(role, (0, 0))[1] + _STRUCK_CLAIM * (kind != "sustained")


def melody_share(claim: Floats, best: Floats | float) -> Floats:
    """Return how far each claim counts as the melody, 0 to 1, given the ensemble's best claim.

    A weak claim gets 0 even if it is the best, so music without a melody has no lead.
    """
    return np.exp(np.minimum(claim - best, 0) / _CLAIM_SCALE) * ramp(claim, 0.1, 0.4)


class EnsembleBalance:
    """The melody, doublings and shared velocity level of a whole piece's pitched tracks.

    Its arrays hold all the tracks' frames, one track after another.
    """

    def __init__(self, grid_s: Floats, members: Sequence[Member]) -> None:
        self._times_s = [member.heard.frames_s for member in members]
        self._cuts = np.cumsum([len(times_s) for times_s in self._times_s])[:-1]
        textures = [member.heard.texture for member in members]
        frames = np.concatenate([member.heard.frames for member in members])
        sounds = np.concatenate([texture.timing.sounds for texture in textures])
        signature = np.concatenate(
            [texture.signatures[texture.timing.step] for texture in textures]
        )
        # A phrase's first notes say too little by their pitches, so their rhythm must agree too.
        age_s = np.concatenate([texture.timing.age_s for texture in textures])
        is_long = age_s + np.concatenate([x.timing.note_left_s for x in textures]) > 0.18
        rhythm = (2 * np.rint(age_s / FRAME_S).astype(int) + is_long) % _RHYTHMS
        needs_rhythm = signature < FIRST_FULL_SIGNATURE
        keys = (frames * _SIGNATURES + signature) * _RHYTHMS + rhythm * needs_rhythm
        keys = np.where(sounds, keys, -1 - np.arange(len(frames)))
        self._doubling = np.unique(keys, return_inverse=True)[1]

        claims = np.concatenate(
            [melody_claim(x.texture.tuneful, x.voice.kind, role) for x, role, _ in members]
        )
        shared, best = np.full(len(frames), -np.inf), np.full(len(grid_s), -np.inf)
        np.maximum.at(shared, self._doubling, claims)
        np.maximum.at(best, frames, claims)
        leads = np.split(melody_share(shared[self._doubling], best[frames]), self._cuts)
        # Each takes a member's index. They are lazy, since an edited track is drawn first.
        times_s = self._times_s
        self.lead = lead = cache(lambda index: smoothed(times_s[index], leads[index], 1.5))
        self.role = cache(lambda index: _main_role(textures[index], lead(index)))

        level, varies, deliberate = (
            np.concatenate(x) for x in zip(*(m.heard.played for m in members), strict=True)
        )
        shares = np.repeat(
            [member.velocity_setting for member in members], list(map(len, self._times_s))
        )
        columns = np.ones(len(frames)), shares * varies, shares * varies * level
        sums = (np.bincount(frames, column * (sounds + 0.02), len(grid_s)) for column in columns)
        count, weight, total = (smoothed(grid_s, x.astype(float), 0.4) for x in sums)
        self.played = (
            np.clip(weight / np.maximum(count, 1e-6), 0, 1),
            total / np.maximum(weight, 1e-6),
        )
        # A track that doubles a played one takes its level, whatever the others do.
        heard, summed = (
            np.bincount(self._doubling, shares * deliberate * x)[self._doubling] for x in (1, level)
        )
        self._doubled = [
            np.split(x, self._cuts)
            for x in (np.minimum(heard, 1), summed / np.maximum(heard, 1e-6))
        ]

    def velocity_context(
        self, index: int, frames: np.ndarray, rules: Rules
    ) -> tuple[Floats, Floats]:
        """Return how far a member should follow the ensemble's velocities, and their level."""
        share, level = (column[frames] for column in self.played)
        doubles, its_level = (column[index] for column in self._doubled)
        doubles = rules.doublings * doubles
        both = share + doubles * (1 - share)
        return both, (doubles * its_level + (1 - doubles) * share * level) / np.maximum(both, 1e-6)

    def doubling_offsets(self, shapes: Sequence[ShapeWithDrift | None]) -> list[Floats]:
        """Return, for each track, what to add to its shape to reach the mean of its doublings."""
        pairs = list(zip(self._times_s, shapes, strict=True))
        own = np.concatenate([sum(x.shape) - x.drift if x else 0 * at_s for at_s, x in pairs])
        counts = np.concatenate([np.full(len(at_s), x is not None) for at_s, x in pairs])
        sums, sizes = np.bincount(self._doubling, own), np.bincount(self._doubling, counts)
        return np.split((sums / np.maximum(sizes, 1))[self._doubling] - own, self._cuts)


def _main_role(texture: Texture, lead: Floats) -> str:
    """Return the role, such as main_melody or pad, that the track has most of the time."""
    timing = texture.timing
    heard = np.flatnonzero(timing.sounds | ~timing.sounds.any())[::7]  # a sample is enough
    is_long = timing.age_s + timing.note_left_s > 1.5
    columns = texture.pitch, texture.steady, texture.chordal, lead, is_long
    pitch, steady, chordal, leading, held = np.array([x[heard] for x in columns]).mean(axis=1)
    if leading > 0.45:
        return "main_melody"
    if pitch < 50 and chordal < 0.5:
        return "bass"
    if steady > 0.5:
        return "riff"
    if held > 0.5:
        return "pad"
    return "sub_melody" if leading > 0.2 else "accompaniment"
