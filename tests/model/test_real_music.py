"""Floors on real music, from music21's corpus: the shipped networks must follow the markings.

They guard against a broken feature or weight, and measure nothing: some of it was trained on.
"""

import copy
import random
from functools import cache

import numpy as np
import pytest
import torch

from hairpin.model.conductor import features as conductor_features
from hairpin.model.conductor.conductor import NetworkConductor
from hairpin.model.curves.performer import Performer
from hairpin.model.music.settings import Settings
from hairpin.model.player.engine import PlayerEngine
from hairpin.model.player.features import INPUTS, NOTE_FEATURES
from hairpin.model.player.input_names import INPUT_NAMES
from hairpin.model.player.network import Network
from hairpin.model.player.weights import Weights
from hairpin.model.runtime.catalog import find_model
from hairpin.model.runtime.checkpoint import load_conductor, load_player
from hairpin.training.data.ensembles import score_ensembles
from hairpin.training.data.metadata import MetadataRow
from hairpin.training.data.score_phrases import score_phrases
from hairpin.training.measure import metrics
from hairpin.training.measure.arcs import MovementScorer, piece_of
from hairpin.training.measure.playing import dynamics_curves, live_phrases, whole_phrases
from hairpin.training.measure.replay import live_curves
from support.corpus import scores
from support.material import performer

PLAYER, CONDUCTOR = load_player(find_model("default")), load_conductor(find_model("default"))
SHAPE_FLOOR, LIVE_SHAPE_FLOOR, ARC_FLOOR = 0.13, 0.06, 0.48


@cache
def phrases():
    row, draw = MetadataRow("", "test", Settings()), random.Random(0)
    found = [phrase for score in scores() for phrase in score_phrases(score, row, 20, draw)]
    return [phrase for phrase in found if phrase.row.marked >= 0.25]


def with_every_input(player):
    """The labels, which only older players hear, get no weight."""
    config, tensors = player.weights()
    embedding = np.pad(tensors["embed.weight"], ((0, 0), (0, INPUTS - NOTE_FEATURES)))
    return Weights(config, tensors | {"embed.weight": embedding})


def performer_of(player=PLAYER, conductor=CONDUCTOR):
    return Performer(
        PlayerEngine(with_every_input(player), performer().engine.styles, ""),
        NetworkConductor(conductor.weights()),
        performer().engine,
    )


def shape(player, play=whole_phrases):
    chosen = [Settings(phrase.row.settings.instrument, variation=0) for phrase in phrases()]
    pairs = zip(phrases(), play(performer_of(player), phrases(), chosen), strict=True)
    return np.mean([metrics.shape(phrase, curve, phrase.written) for phrase, curve in pairs])


def arc(conductor):
    movements = [found for score in scores() for found in score_ensembles(score, "")]
    performed = (performer_of(conductor=conductor).perform(*piece_of(x)) for x in movements)
    return np.mean(
        [
            MovementScorer(x).arc(dynamics_curves(y))
            for x, y in zip(movements, performed, strict=True)
        ]
    )


def untrained(network, seed=0):
    torch.manual_seed(seed)
    return Network(network.config, network.embed.in_features).eval()


def upside_down(network, names, *beginnings):
    """As if those features had changed their sign."""
    changed = copy.deepcopy(network)
    changed.embed.weight.data[:, [name.startswith(beginnings) for name in names]] *= -1
    return changed


def test_the_player_follows_real_hairpins():
    assert len(phrases()) > 50
    assert shape(PLAYER) > SHAPE_FLOOR and shape(PLAYER, live_phrases) > LIVE_SHAPE_FLOOR


def test_the_conductor_follows_real_markings():
    assert arc(CONDUCTOR) > ARC_FLOOR
    (movement,) = score_ensembles(scores()[0], "")
    first_pass = live_curves(performer_of(), *piece_of(movement), tick_s=0.25)
    assert MovementScorer(movement).arc(first_pass) > ARC_FLOOR


@pytest.mark.parametrize("is_trained", [False, True])
def test_random_weights_and_negated_pitches_fall_under_the_floors(is_trained):
    player = upside_down(PLAYER, INPUT_NAMES[:NOTE_FEATURES], "interval", "next interval", "pitch ")
    conductor = upside_down(CONDUCTOR, conductor_features.INPUT_NAMES, "top", "height", "strain")
    # One random network's shape lies anywhere from -0.2 to 0.1.
    players = [player] if is_trained else [untrained(PLAYER, seed) for seed in range(4)]
    assert np.mean([shape(x) for x in players]) < SHAPE_FLOOR - 0.05
    assert arc(conductor if is_trained else untrained(CONDUCTOR)) < ARC_FLOOR - 0.05
