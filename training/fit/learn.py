"""Fits the shipped player's style, and fine-tunes its conductor, to a composer's own curves."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...model.curves.levels import MIDDLE_LEVEL
from ...model.curves.performer import Performer
from ...model.errors import UserError
from ...model.player.network import Network
from ...model.runtime.catalog import find_model
from ...model.runtime.checkpoint import load_conductor, load_player, save_model
from ...model.runtime.devices import performer_on
from ...model.runtime.reading import player_styles
from ..data.dataset import Phrase, is_dataset, read_dataset, read_ensembles
from ..data.ensembles import Ensemble
from ..data.prepare import Item, Material, gather, hold_out
from ..measure import metrics
from ..measure.arcs import MovementScorer, piece_of
from ..measure.playing import dynamics_curves, settings_of, whole_phrases
from ..progress import Say, progress
from .arranging import arranged
from .conductor_task import ConductorTask
from .examples import framed
from .loop import Schedule, fit
from .styles import learned_styles

FEWEST_PHRASES, FEWEST_CUES = 12, 3
_LONGEST_PHRASE_S = 20.0
_HELD_BACK_SHARE = 0.15
_CONDUCTOR_EPOCHS, _CONDUCTOR_STEPS = 6, 25
_MOST_LEARNED, _MOST_MEASURED, _MOST_CUES, _MOST_CUES_MEASURED = 5000, 600, 200, 8


class Gain(NamedTuple):
    """A mean score on held-out data before and after fine-tuning, over `measured` items."""

    before: float  # on what was held back
    after: float
    measured: int
    is_real: bool  # more than chance would give

    @classmethod
    def of(cls, before: np.ndarray, after: np.ndarray) -> "Gain":
        """Summarise paired scores. A gain is real if it exceeds 0.01 and its standard error."""
        gains = after - before
        is_real = gains.mean() > max(0.01, gains.std() / np.sqrt(len(gains)))
        return cls(float(before.mean()), float(after.mean()), len(gains), bool(is_real))


def learn(
    source: Path, output: Path, device: str, seed: int, say: Say, phrasing_only: bool = False
) -> tuple[Gain, Gain | None]:
    """Fine-tune the shipped model on `source`, save it, and return its gains in shape and arc.

    The arc's gain is None unless there were enough whole cues to train and test the conductor.
    """
    if is_dataset(source):
        material = Material(read_dataset(source), read_ensembles(source))
    else:
        material = gather([source], _LONGEST_PHRASE_S, seed, say)
    training, phrases = _split(material.phrases)
    phrases = _sample(phrases, _MOST_MEASURED, seed)
    # Neither network learns from a piece on which it is measured.
    held = {phrase.piece for phrase in phrases}
    cues = [x for x in material.ensembles if x.piece in held or x.split == "test"]
    other_cues = [x for x in material.ensembles if x not in cues]
    training_cues = _sample(other_cues, _MOST_CUES * (not phrasing_only), seed)
    cues = _sample(cues, _MOST_CUES_MEASURED, seed) if len(training_cues) >= FEWEST_CUES else []

    shipped = find_model("default")
    shapes, arcs = _scores(performer_on(shipped, device), phrases, cues)
    say(f"learning from {len(training)} phrases; {len(phrases)} are held back")
    player, conductor, shown = load_player(shipped).to(device), None, None
    examples = [
        framed(phrase) for phrase in progress(_sample(training, _MOST_LEARNED, seed), "framing")
    ]
    styles = learned_styles(player, player_styles(shipped), examples)
    if len(training_cues) >= FEWEST_CUES:
        say(f"learning the ensemble's line from {len(training_cues)} whole cues")
        conductor = load_conductor(shipped).to(device)
        shown = _adapt_conductor(conductor, training_cues, seed, say)
    elif not phrasing_only:
        say(f"the conductor stays as it is: it needs {FEWEST_CUES + 1} cues of several tracks")
    save_model(output, player, conductor, styles, shown)
    learned = performer_on(find_model(str(output.resolve())), device)
    new_shapes, new_arcs = _scores(learned, phrases, cues)
    return Gain.of(shapes, new_shapes), Gain.of(arcs, new_arcs) if len(arcs) else None


def _sample(items: list[Item], most: int, seed: int) -> list[Item]:
    """Return up to `most` of the items, chosen at random."""
    return random.Random(seed).sample(items, min(len(items), most))


def _split(phrases: Sequence[Phrase]) -> tuple[list[Phrase], list[Phrase]]:
    """Return (training, held out) phrases, using any test split. Raise if there are too few."""
    training = [phrase for phrase in phrases if phrase.row.split != "test"]
    held_back = [phrase for phrase in phrases if phrase.row.split == "test"]
    if not held_back:
        training, held_back = hold_out(training, _HELD_BACK_SHARE)
    if not held_back or len(training) < FEWEST_PHRASES:
        raise UserError(
            f"too little data: {len(phrases)} phrases with a curve; learning needs"
            f" {FEWEST_PHRASES}, and another file to hold back, so add more of your MIDI files"
        )
    return training, held_back


def _adapt_conductor(
    network: Network, cues: list[Ensemble], seed: int, say: Say
) -> tuple[float, float]:
    """Fine-tune the conductor in place. Return the range of levels it gave those cues before."""
    training, validation = hold_out(cues, 0.15)
    task = ConductorTask(network, training, validation or training, seed, _CONDUCTOR_STEPS)
    heard = [task.levels(x)[0].numpy()[x.targets[:, 1] == 1] for x in map(arranged, cues)]
    lowest, highest = (MIDDLE_LEVEL + np.percentile(np.concatenate(heard), (2, 98))).tolist()
    fit(task, Schedule(_CONDUCTOR_EPOCHS, 1e-3, 3, seed), None, say)
    task.calibrate()
    return lowest, highest


def _scores(
    performer: Performer, phrases: Sequence[Phrase], cues: Sequence[Ensemble]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the performer's shape score for each phrase, and arc score for each cue with one."""
    curves = whole_phrases(performer, phrases, settings_of(phrases, 0, 0))
    shapes = [metrics.shape(x, curve, x.curve) for x, curve in zip(phrases, curves, strict=True)]
    arcs = np.array(
        [MovementScorer(x).arc(dynamics_curves(performer.perform(*piece_of(x)))) for x in cues]
    )
    return np.array(shapes), arcs[~np.isnan(arcs)]
