"""Fits styles to a trained network's basis curves: those of takes, labels and a user's curves."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import torch

from ...model.curves.phrase.imitation import Shown, fitted_style
from ...model.music.curve import Floats, blurred
from ...model.music.instruments import AUTO, INSTRUMENTS
from ...model.music.moods import MOODS, NEUTRAL, Mood
from ...model.music.roles import ROLE_NAMES
from ...model.player.network import Network
from ...model.styles import Styles
from ..data.gesture import depth_of, gesture
from ..progress import progress
from .examples import FramedPhrase
from .labels import with_labels
from .player_task import Player, bases_of

_BATCH = 96
_RULE_STIFFNESS = 0.2  # for each frame
_DEPTH_POWER = 0.3
_USUAL_TURN, _TAKES_TURN, _TURNED_DEPTH = 0.8, 0.45, 1.03
_BRASS = NEUTRAL._replace(attack=0.52, peak=0.3)  # it speaks sooner, and leans on the start
_TAKES_APART = 0.8  # the least that a later take departs from the usual style, as a share of it
_MEAN_WEIGHT = 6  # of a phrase's mean, against its shape
_MOODS_APART = 0.62  # as a share of the usual depth


def shown_by(network: Network, phrases: Sequence[FramedPhrase], is_live: bool) -> list[Shown]:
    """Return each phrase's basis curves and curve, where its notes sound."""
    shown = []
    for start in progress(range(0, len(phrases), _BATCH), "listening"):
        batch = phrases[start : start + _BATCH]
        with torch.no_grad():
            bases = bases_of(network, batch, [is_live] * len(batch)).cpu().numpy()
        parts = np.split(bases, np.cumsum([len(x.weight) for x in batch])[:-1])
        for x, own in zip(batch, parts, strict=True):
            shown.append(Shown(own[x.weight == 1], x.levels[x.weight == 1], True))
    return shown


def styles_of(
    player: Player, phrases: Sequence[FramedPhrase], held: Sequence[FramedPhrase]
) -> Styles:
    """Return a trained player's styles. `held` are phrases with very long or very short notes."""
    shown = shown_by(player.network, phrases, False)
    bases = np.concatenate([x.bases - x.bases.mean(axis=0) for x in shown]).astype(float)
    usual, players = (x.numpy(force=True).astype(float) for x in (player.usual, player.players))
    styles = Styles(usual, players, bases.T @ bases / len(bases))
    # The first take is the default, so it is the most usual. Later ones blend two players.
    departures = sorted(players - usual, key=styles.spread)
    fitted = _fitted_usual(styles, shown, shown_by(player.network, phrases, True))
    usual, middle = (_turned(styles, fitted, share) for share in (_USUAL_TURN, _TAKES_TURN))
    departures += [(a + b) / np.sqrt(2) for a, b in combinations(departures[1:], 2)]
    least = _TAKES_APART * styles.spread(usual)
    departures[1:] = [x * max(least / styles.spread(x), 1) for x in departures[1:]]
    styles = replace(styles, usual=usual, players=middle + np.array(departures))
    styles = replace(styles, labelled=_ruled(player.network, styles, [*phrases[::3], *held]))
    people = [x.phrase for x in phrases if not x.is_written]
    shown = [y for x, y in zip(phrases, shown, strict=True) if not x.is_written]
    # Instruments keep their family's style, so that doublings move as one.
    return with_labels(_with_moods_apart(styles), people, shown, {*MOODS, *ROLE_NAMES})


def _turned(styles: Styles, fitted: Floats, share: float) -> Floats:
    """Return the usual style, turned that share of the way to the one that fits people best.

    That one agrees with more people, but its swells and entries are too shallow. A little depth
    makes up for what the turn takes from them.
    """
    depth = styles.spread(styles.usual)
    turned = styles.usual + share * (fitted * depth / styles.spread(fitted) - styles.usual)
    return turned * _TURNED_DEPTH * depth / styles.spread(turned)


def _fitted_usual(styles: Styles, whole: list[Shown], live: list[Shown]) -> Floats:
    """Return the style that plays some phrases best, as they are seen whole and live."""
    counts = [1.0] * len(whole) + [0.25] * len(live)
    return fitted_style(whole + live, counts, styles.usual, styles)


def _ruled(network: Network, styles: Styles, phrases: Sequence[FramedPhrase]) -> dict[str, Floats]:
    """Return a style for each mood, role and family, which departs from the usual as its rule does.

    The bases are not centred, so that no style moves the level that a phrase or a long note has.
    """
    shown = [x for is_live in (False, True) for x in shown_by(network, phrases, is_live)]
    bases = np.concatenate([x.bases for x in shown]).astype(float)
    ridge = (
        np.eye(len(styles.usual))
        * _RULE_STIFFNESS
        * len(bases)
        * styles.covariance.diagonal().mean()
    )
    means = np.concatenate([0 * x.bases + x.bases.mean(axis=0) for x in shown]).astype(float)
    fitting = np.linalg.solve(bases.T @ bases + _MEAN_WEIGHT * means.T @ means + ridge, bases.T)

    def fitted(instrument: str = AUTO, role: str = AUTO, mood: Mood = NEUTRAL) -> Floats:
        """Return the style nearest to the rule's gesture, at the usual depth."""
        mood = mood._replace(movement=(mood.movement + NEUTRAL.movement) / 2)
        curves = [gesture(x.steps, x.times_s, instrument, role, mood) for x in phrases]
        curves = [blurred(y, 1.0)[x.weight == 1] for x, y in zip(phrases, curves, strict=True)]
        style = fitting @ np.concatenate([x - x.mean() for x in curves] * 2)
        return style * styles.spread(styles.usual) / styles.spread(style)

    def departure(own: Floats, depth: float) -> Floats:
        """Return the usual style, turned by `own` and at that share of its depth."""
        style = styles.usual + own
        return style * styles.spread(styles.usual) * depth**_DEPTH_POWER / styles.spread(style)

    plain, labelled = fitted(), {}
    for name, mood in MOODS.items():  # a still mood is slowed when it plays, and so is shallower
        labelled[name] = departure(fitted(mood=mood) - plain, max(depth_of(mood), 0.5))
    for role in ROLE_NAMES:
        labelled[role] = departure(fitted(role=role) - plain, depth_of(NEUTRAL, role) ** 1.5)
    # Families differ by less, or tracks that double each other would not move as one.
    for family, instrument in {x.family: name for name, x in INSTRUMENTS.items()}.items():
        mood = _BRASS if family == "brass" else NEUTRAL
        labelled[family] = departure((fitted(instrument, mood=mood) - plain) * 2 / 3, 1)
    return labelled


def _with_moods_apart(styles: Styles) -> Styles:
    """Return the styles with moods that are too alike pushed apart, each at its own depth."""
    labelled = dict(styles.labelled)
    for _ in range(200):
        for first, second in combinations(MOODS, 2):
            apart = labelled[first] - labelled[second]
            push = (
                apart
                * max(_MOODS_APART * styles.spread(styles.usual) / styles.spread(apart) - 1, 0)
                / 10
            )
            for name, style in ((first, labelled[first] + push), (second, labelled[second] - push)):
                labelled[name] = style * styles.spread(labelled[name]) / styles.spread(style)
    return replace(styles, labelled=labelled)


def learned_styles(network: Network, styles: Styles, phrases: Sequence[FramedPhrase]) -> Styles:
    """Return the styles with the usual one fitted to the phrases. The others move along with it."""
    whole, live = (shown_by(network, phrases, is_live) for is_live in (False, True))
    usual = _fitted_usual(styles, whole, live)
    depth = styles.spread(usual) / styles.spread(styles.usual)

    def moved(style: Floats) -> Floats:
        turned = usual + depth * (style - styles.usual)
        return turned * depth * styles.spread(style) / styles.spread(turned)

    players = np.array([moved(style) for style in styles.players])
    labelled = {label: moved(style) for label, style in styles.labelled.items()}
    learned = Styles(usual, players, styles.covariance, labelled)
    names = {*MOODS, *ROLE_NAMES, *INSTRUMENTS}
    return with_labels(learned, [x.phrase for x in phrases], whole, names)
