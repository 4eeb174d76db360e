"""Trains the player: its gesture on people's curves, and its line on composers' markings."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...model.music.instruments import AUTO
from ...model.music.moods import MOOD_NAMES, MOODS, NEUTRAL, Mood
from ...model.music.roles import ROLE_NAMES
from ...model.player.features import NOTE_FEATURES, QUALITIES, conditions
from ...model.player.network import Network
from ..data.gesture import depth_of, with_mood_and_role
from .examples import FramedPhrase
from .loop import batches_by_length, fingerprint_of
from .losses import centred, correlation, padded

_LIVE_SHARE, _FEATURE_DROPOUT, _LABEL_DROPOUT = 0.4, 0.04, 0.2
# The rest of each loss is on the line and the gesture together.
_GESTURE_ALONE, _LINE_ALONE = 0.3, 0.7
_SQUARED_ERROR = 0.1  # its weight beside 1 - r. It sets the scale, which r leaves open.
_LEVEL_SHARE = 0.25  # the line's share of a phrase's written level; the conductor has the rest
_MOOD_SHARE, _MOOD_WEIGHT = 0.35, 2.0  # phrases repeated in a random mood, and their weight
_MOOD_LEVELS = 1.5  # the rule's depths are for a gesture that is this much shallower
_WITHIN_NOTES, _QUICK_FRAMES = 0.5, 15  # quick movement's loss weight, and its window
_RULE_ON_SCORES = 0.12  # people's curves cover little orchestral music, so the rule helps there
_CALIBRATING_PHRASES, _GAIN_LIMITS = 300, (0.3, 1.25)
_BATCHES = 3  # batches of different lengths in each optimizer step


class PlayerTask:
    """The player's training data, loss and validation, for `loop.fit`."""

    def __init__(
        self,
        network: Network,
        training: Sequence[FramedPhrase],
        validation: Sequence[FramedPhrase],
        batch_frames: int = 1000,
    ) -> None:
        self.network, self.training, self.validation = network, training, validation
        self.batch_frames = batch_frames
        self.lengths = [len(each.times_s) for each in training]
        self.mean_length = float(np.mean(self.lengths))
        rows = [each.phrase.row for each in training]
        self.fingerprint = fingerprint_of(network.config, rows, self.lengths)
        levels = defaultdict(list)
        for each in training:
            levels[each.phrase.row.settings.instrument, each.is_written].append(each.goal.mean())
        self.usual_levels = {key: float(np.mean(found)) for key, found in levels.items()}

    def batches(self, rng: np.random.Generator) -> list[list[list[int]]]:
        """Return one epoch's steps, each a few batches of indices of similarly long phrases."""
        batches = batches_by_length(self.lengths, self.batch_frames, rng)
        return [batches[start : start + _BATCHES] for start in range(0, len(batches), _BATCHES)]

    def loss(self, batches: list[list[int]], rng: np.random.Generator) -> Tensor:
        """Return one step's loss: the sum over its batches, scaled to about one phrase's."""
        total = sum(self._batch_loss([self.training[index] for index in x], rng) for x in batches)
        # Each phrase counts alike, whether its batch holds a few long ones or many short.
        return torch.as_tensor(total) * self.mean_length / self.batch_frames / _BATCHES

    def _batch_loss(self, batch: list[FramedPhrase], rng: np.random.Generator) -> Tensor:
        """Return a batch's summed loss on its targets, and on the rule's for random moods."""
        device, config = self.network.device, self.network.config
        plain = [
            x.inputs(
                rng.random() < _LIVE_SHARE,
                *(AUTO if rng.random() < _LABEL_DROPOUT else y for y in x.labels),
            )
            for x in batch
        ]
        # Nobody labelled these curves with a mood, so a rule says how each changes the gesture.
        chosen = [
            i for i, x in enumerate(batch) if x.labels[2] == AUTO and rng.random() < _MOOD_SHARE
        ]
        moods = [_random_role_and_mood(rng) for _ in chosen]
        inputs = padded([*plain, *(plain[i] for i in chosen)])
        variants = list(enumerate(zip(chosen, moods, strict=True), len(batch)))
        for row, (index, (role, name, mood)) in variants:
            instrument = batch[index].labels[0]
            inputs[row, :, NOTE_FEATURES:] = torch.tensor(conditions(instrument, role, name))
            inputs[row, :, QUALITIES] = 3 * torch.tensor(np.subtract(mood[3:], NEUTRAL[3:]))
        # Whole features are hidden, or a few thousand phrases would be memorised.
        kept = functional.dropout(torch.ones(len(batch), 1, NOTE_FEATURES), _FEATURE_DROPOUT)
        inputs[..., :NOTE_FEATURES] *= torch.cat((kept, kept[chosen]))
        outputs = self.network(inputs.to(device)).float()
        targets = padded([np.stack((x.goal, x.weight), axis=1) for x in batch])
        goal, weight = targets.to(device).unbind(2)
        weight = weight / weight.sum(1, keepdim=True)
        plain_outputs = outputs[: len(batch)]
        total = self._plain_loss(batch, plain_outputs[..., 0], plain_outputs[..., 1], goal, weight)
        levels = outputs * outputs.new_tensor([config.line_gain, config.gesture_gain])
        for row, (index, (role, _, mood)) in variants:
            each, depth = batch[index], depth_of(mood)
            line, gesture = levels[index, : len(each.times_s)].detach().cpu().numpy().T
            gesture = _MOOD_LEVELS * with_mood_and_role(
                gesture / _MOOD_LEVELS, each.steps, each.times_s, each.labels[0], role, mood
            )
            wanted = np.stack(
                (line * depth**0.4, gesture - np.median(gesture[each.weight == 1])), axis=1
            )
            errors = ((levels[row, : len(line)] - outputs.new_tensor(wanted)) ** 2).sum(1)
            total = total + _MOOD_WEIGHT / depth * (weight[index, : len(line)] * errors).sum()
        return total

    def _plain_loss(
        self, batch: list[FramedPhrase], line: Tensor, gesture: Tensor, goal: Tensor, weight: Tensor
    ) -> Tensor:
        """Return the summed loss of the predicted line and gesture against the phrases' targets."""
        facts = [
            (
                x.is_written,
                x.phrase.row.marked or 0,
                self.usual_levels[x.phrase.row.settings.instrument, x.is_written],
            )
            for x in batch
        ]
        is_written, marked, usual_level = line.new_tensor(facts).T
        # Brass is written loud, but a line lies around 0 on every instrument.
        above_usual = (weight * goal).sum(1) - usual_level
        level = is_written * _LEVEL_SHARE * above_usual / self.network.config.line_gain
        goal = centred(goal, weight)
        goal = goal / ((weight * goal**2).sum(1, keepdim=True) + 0.01).sqrt()

        def mismatch(predicted: Tensor) -> Tensor:
            """Return each row's 1 - correlation with the target, plus a little squared error."""
            errors = (weight * (centred(predicted, weight) - goal) ** 2).sum(1)
            return 1 - correlation(predicted, goal, weight, floor=0.01) + _SQUARED_ERROR * errors

        alone = torch.where(is_written > 0, _LINE_ALONE, _GESTURE_ALONE)
        shape = alone * mismatch(torch.where(is_written[:, None] > 0, line, gesture))
        shape = shape + (1 - alone) * mismatch(line + gesture)
        quick = correlation(
            _high_passed(line + gesture, weight), _high_passed(goal, weight), weight, floor=0.01
        )
        shape = shape + _WITHIN_NOTES * (1 - is_written) * (1 - quick)
        ruled = padded([x.ruled[:, None] for x in batch])[..., 0].to(line.device)
        rule_mismatch = 1 - correlation(gesture, ruled, weight, floor=0.01)
        shape = shape + _RULE_ON_SCORES * is_written * rule_mismatch
        importance = torch.where(is_written > 0, 0.6 + 1.2 * marked.clamp(max=0.5), 1)
        means = ((weight * line).sum(1) - level) ** 2 + (weight * gesture).sum(1) ** 2
        # The line belongs to the phrase. Jumps from note to note would be heard as flutter.
        jitter = (weight[:, 1:] * line.diff() ** 2).sum(1)
        return (importance * shape + (0.3 + 0.5 * is_written) * means + jitter).sum()

    @torch.no_grad()
    def calibrate(self) -> None:
        """Scale the output to the depth of the people's training curves, which the loss ignores."""
        config, ratios = self.network.config, []
        human_curves = [x for x in self.training if not x.is_written]
        for each in human_curves[:: 1 + len(human_curves) // _CALIBRATING_PHRASES]:
            inputs = padded([each.inputs(False, *each.labels)]).to(self.network.device)
            ours = self.network(inputs)[0].cpu().numpy() @ (config.line_gain, config.gesture_gain)
            heard = each.weight == 1
            ratios.append(each.spread_levels / (ours[heard].std() + 1e-6))
        self.scale(float(np.median(ratios or [1])))

    @torch.no_grad()
    def scale(self, gain: float) -> None:
        """Multiply the network's output layer by `gain`, clamped to `_GAIN_LIMITS`."""
        gain = float(np.clip(gain, *_GAIN_LIMITS))
        for parameter in self.network.head.parameters():
            parameter.mul_(gain)

    def validate(self) -> float:
        """Return 1 minus the mean shape score, whole and live; scores and people count alike."""
        config, device, shapes = self.network.config, self.network.device, defaultdict(list)
        lengths = [len(each.times_s) for each in self.validation]
        for indices in batches_by_length(lengths, 4000, np.random.default_rng(0)):
            batch = [self.validation[index] for index in indices]
            goal, weight = padded([np.stack((x.goal, x.weight), axis=1) for x in batch]).unbind(2)
            for is_live in (False, True):
                inputs = padded([x.inputs(is_live, *x.labels) for x in batch])
                outputs = self.network(inputs.to(device))
                predicted = outputs.cpu() @ torch.tensor([config.line_gain, config.gesture_gain])
                found = correlation(predicted, goal, weight / weight.sum(1, keepdim=True)).tolist()
                for each, shape in zip(batch, found, strict=True):
                    shapes[each.is_written].append(shape)
        return 1 - float(np.mean([np.mean(alike) for alike in shapes.values()]))


def _high_passed(values: Tensor, weight: Tensor) -> Tensor:
    """Return the values minus their weighted running mean, which leaves the quick movement."""
    stacked = torch.stack((values * weight, weight), 1)
    both = functional.avg_pool1d(stacked, _QUICK_FRAMES, 1, _QUICK_FRAMES // 2)
    return values - both[:, 0] / (both[:, 1] + 1e-9)


def _random_role_and_mood(rng: np.random.Generator) -> tuple[str, str, Mood]:
    """Return a random role, mood name and mood. The name may be AUTO, so the mood works unnamed."""
    role = str(rng.choice(ROLE_NAMES)) if rng.random() < 0.3 else AUTO
    name = str(rng.choice(MOOD_NAMES)) if rng.random() < 0.85 else AUTO
    return role, name if rng.random() < 0.8 else AUTO, MOODS.get(name, NEUTRAL)
