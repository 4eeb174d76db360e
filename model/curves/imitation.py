"""Phrases new notes in the manner of a few examples, with no training step.

A small network describes each frame twice. A ridge regression on the first description finds how
the examples' curves follow their notes. The second description finds the examples' frames that are
most like a new frame, so that the same notes get the same shape. The network is trained through
both steps, so the functions here work on numpy arrays and on torch tensors alike.
"""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..music.examples import Example
from ..music.steps import steps_of
from ..player.features import NOTE_FEATURES, Frames, centre_of, features_of
from .phrasing import Imitated

Array = Any  # numpy's or torch's
Weights = Mapping[str, Array]
HIDDEN, TRAITS, KEYS = 96, 32, 24
SHAPES = {
    "in": (NOTE_FEATURES, HIDDEN),
    "in bias": (HIDDEN,),
    "middle": (HIDDEN, HIDDEN),
    "middle bias": (HIDDEN,),
    "to traits": (HIDDEN, TRAITS),
    "to keys": (HIDDEN, KEYS),
    "plain keys": (NOTE_FEATURES, KEYS),
    "usual": (TRAITS, 1),  # the regression's weights when there is no example
    "log stiffness": (),
    "log sharpness": (),
    "log other track": (),  # what an example counts for when it is another track's
    "threshold": (),  # the likeness of two frames at which one is half believed
}
_COPIED_FRAMES = 800, 4000  # how many are searched for similar notes: more, if its own
_MANNER_GAIN = 1.6  # a regression on a few phrases underestimates the movement


class Described(NamedTuple):
    """The imitation network's two descriptions of each frame."""

    traits: Array  # [..., frames, TRAITS]
    keys: Array  # [..., frames, KEYS], of length 1


class Style(NamedTuple):
    """A regression fitted to the examples, and their frames. Levels are in units of `spread`."""

    centre: Array  # the examples' mean traits
    weights: Array  # of the regression
    keys: Array
    left_over: Array  # what the regression does not explain of each frame
    log_counts: Array  # what each frame counts for
    spread: Array


def describe(weights: Weights, features: Array) -> Described:
    """Run the network on note features, for each frame's regression traits and similarity key."""
    hidden = (features @ weights["in"] + weights["in bias"]).clip(0)
    hidden = hidden + (hidden @ weights["middle"] + weights["middle bias"]).clip(0)
    keys = hidden @ weights["to keys"] + features @ weights["plain keys"]
    return Described(
        hidden @ weights["to traits"], keys / ((keys**2).sum(-1)[..., None] + 1e-6) ** 0.5
    )


def fit_style(
    xp: ModuleType,
    weights: Weights,
    described: Described,
    means: Array,
    levels: Array,
    counts: Array,
) -> Style:
    """Fit a ridge regression from the examples' traits to their levels, weighted by `counts`.

    `xp` is numpy or torch. `means` holds the mean traits of each frame's example, and `levels` are
    centred on 0 in each example.
    """
    total = counts.sum(-2)[..., None]
    spread = ((counts * levels**2).sum(-2)[..., None] / total + 0.01) ** 0.5
    traits = described.traits - means
    unexplained, counted = levels / spread - traits @ weights["usual"], (counts * traits).mT
    stiffness = xp.exp(weights["log stiffness"]) * xp.diag(xp.ones_like(weights["usual"][:, 0]))
    change = xp.linalg.solve(counted @ traits + stiffness, counted @ unexplained)
    centre = (counts * described.traits).sum(-2)[..., None, :] / total
    left_over, log_counts = unexplained - traits @ change, xp.log(counts + 1e-20).mT
    return Style(centre, weights["usual"] + change, described.keys, left_over, log_counts, spread)


def imitate(xp: ModuleType, weights: Weights, style: Style, new: Described) -> tuple[Array, ...]:
    """Predict the phrasing of new frames from a style, and return three values for each.

    They are the regression's output, a correction from similar frames, and that one's weight.
    """
    sharpness = xp.exp(weights["log sharpness"])
    odds = xp.exp((sharpness * new.keys) @ style.keys.mT + (style.log_counts - sharpness))
    total, prior = odds.sum(-1)[..., None], xp.exp(sharpness * (weights["threshold"] - 1))
    manner = style.spread * ((new.traits - style.centre) @ style.weights)
    return (
        manner,
        style.spread * (odds @ style.left_over) / (total + 1e-20),
        total / (total + prior),
    )


class Imitator:
    """The imitation network's weights, with methods that run it in numpy."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def describe(self, example: Example, horizon_s: float) -> Described:
        """Return the traits and keys of an example's frames, seeing `horizon_s` ahead."""
        steps = steps_of(example.notes)
        features = features_of(steps, example.times_s, horizon_s, centre_of(example.instrument))
        return describe(self.weights, features)

    def style(
        self, examples: Sequence[Example], described: Sequence[Described], track: str | None
    ) -> Style:
        """Fit a track's style, favouring its own examples. None is any track that has none."""
        sizes = [len(x.times_s) for x in examples]
        other = 1.0 if track is None else float(np.exp(self.weights["log other track"]))
        counts = np.repeat([1 if x.track == track else other for x in examples], sizes)
        means = np.repeat([x.traits.mean(axis=0) for x in described], sizes, axis=0)
        levels = np.concatenate([x.levels - x.levels.mean() for x in examples])
        columns = (x.astype(np.float32)[:, None] for x in (levels, counts))
        joined = Described(*map(np.concatenate, zip(*described, strict=True)))
        style = fit_style(np, self.weights, joined, means, *columns)
        own = sum(size for size, x in zip(sizes, examples, strict=True) if x.track == track)
        kept = np.argsort(-counts, kind="stable")[: np.clip(own, *_COPIED_FRAMES)]
        return style._replace(
            keys=style.keys[kept],
            left_over=style.left_over[kept],
            log_counts=style.log_counts[:, kept],
        )

    def imitated(self, style: Style, features: Frames, has_own: bool) -> Imitated:
        """Return the phrasing that a style gives frames with those note features."""
        blocks = np.split(features, range(256, len(features), 256))  # they stay in the CPU's cache
        found = [imitate(np, self.weights, style, describe(self.weights, x)) for x in blocks]
        manner, added, likeness = np.concatenate(found, axis=1)[..., 0].astype(float)
        ones = np.ones(len(manner))
        return Imitated(_MANNER_GAIN * manner, manner + added, likeness, has_own * ones, ones)
