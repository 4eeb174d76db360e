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
from ..data.gesture import depth_of, in_character
from .examples import Framed
from .loop import by_length, fingerprint_of
from .losses import centred, correlation, padded

_LIVE_SHARE, _FEATURE_DROPOUT, _LABEL_DROPOUT = 0.4, 0.04, 0.2
# The rest of each loss is on the line and the gesture together.
_GESTURE_ALONE, _LINE_ALONE = 0.3, 0.7
_SQUARED_ERROR = 0.1  # beside 1 - r. It sets the scale, which r leaves open.
_LEVEL_SHARE = 0.25  # of a phrase's written level is asked of its line; the rest is the conductor's
_MOOD_SHARE, _MOOD_WEIGHT = 0.35, 2.0  # of the phrases come once more, in a mood and a role
_MOOD_LEVELS = 1.5  # the rule's depths are for a gesture that is this much shallower
_WITHIN_NOTES, _QUICK_FRAMES = 0.5, 15  # what the quick movement counts for by itself
_RULE_ON_SCORES = 0.12  # the songs hold little orchestral writing, so there the rule helps
_CALIBRATING_PHRASES, _GAINS = 300, (0.3, 1.25)
_BATCHES = 3  # of different lengths make one step


class PlayerTask:
    def __init__(
        self,
        network: Network,
        training: Sequence[Framed],
        validation: Sequence[Framed],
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

    def batches(self, draw: np.random.Generator) -> list[list[list[int]]]:
        batches = by_length(self.lengths, self.batch_frames, draw)
        return [batches[start : start + _BATCHES] for start in range(0, len(batches), _BATCHES)]

    def loss(self, batches: list[list[int]], draw: np.random.Generator) -> Tensor:
        total = sum(self._loss([self.training[index] for index in x], draw) for x in batches)
        # Each phrase counts alike, whether its batch holds a few long ones or many short.
        return torch.as_tensor(total) * self.mean_length / self.batch_frames / _BATCHES

    def _loss(self, batch: list[Framed], draw: np.random.Generator) -> Tensor:
        device, config = self.network.device, self.network.config
        plain = [
            x.inputs(
                draw.random() < _LIVE_SHARE,
                *(AUTO if draw.random() < _LABEL_DROPOUT else y for y in x.labels),
            )
            for x in batch
        ]
        # Nobody labelled these curves with a mood, so a rule says how each departs from the plain.
        chosen = [
            i for i, x in enumerate(batch) if x.labels[2] == AUTO and draw.random() < _MOOD_SHARE
        ]
        characters = [_character(draw) for _ in chosen]
        inputs = padded([*plain, *(plain[i] for i in chosen)])
        for row, (index, (role, name, mood)) in enumerate(
            zip(chosen, characters, strict=True), len(batch)
        ):
            inputs[row, :, NOTE_FEATURES:] = torch.tensor(
                conditions(batch[index].labels[0], role, name)
            )
            inputs[row, :, QUALITIES] = 3 * torch.tensor(np.subtract(mood[3:], NEUTRAL[3:]))
        # Whole features are hidden, or a few thousand phrases would be learned by heart.
        kept = functional.dropout(torch.ones(len(batch), 1, NOTE_FEATURES), _FEATURE_DROPOUT)
        inputs[..., :NOTE_FEATURES] *= torch.cat((kept, kept[chosen]))
        outputs = self.network(inputs.to(device)).float()
        goal, weight = (
            padded([np.stack((x.goal, x.weight), axis=1) for x in batch]).to(device).unbind(2)
        )
        weight = weight / weight.sum(1, keepdim=True)
        plain_outputs = outputs[: len(batch)]
        total = self._plain_loss(batch, plain_outputs[..., 0], plain_outputs[..., 1], goal, weight)
        levels = outputs * outputs.new_tensor([config.line_gain, config.gesture_gain])
        for row, (index, (role, _, mood)) in enumerate(
            zip(chosen, characters, strict=True), len(batch)
        ):
            each, depth = batch[index], depth_of(mood)
            line, gesture = levels[index, : len(each.times_s)].detach().cpu().numpy().T
            gesture = _MOOD_LEVELS * in_character(
                gesture / _MOOD_LEVELS, each.steps, each.times_s, each.labels[0], role, mood
            )
            wanted = np.stack(
                (line * depth**0.4, gesture - np.median(gesture[each.weight == 1])), axis=1
            )
            errors = ((levels[row, : len(line)] - outputs.new_tensor(wanted)) ** 2).sum(1)
            total = total + _MOOD_WEIGHT / depth * (weight[index, : len(line)] * errors).sum()
        return total

    def _plain_loss(
        self, batch: list[Framed], line: Tensor, gesture: Tensor, goal: Tensor, weight: Tensor
    ) -> Tensor:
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
        level = (
            is_written
            * _LEVEL_SHARE
            * ((weight * goal).sum(1) - usual_level)
            / self.network.config.line_gain
        )
        goal = centred(goal, weight)
        goal = goal / ((weight * goal**2).sum(1, keepdim=True) + 0.01).sqrt()

        def unlike(guess: Tensor) -> Tensor:
            errors = (weight * (centred(guess, weight) - goal) ** 2).sum(1)
            return 1 - correlation(guess, goal, weight, floor=0.01) + _SQUARED_ERROR * errors

        alone = torch.where(is_written > 0, _LINE_ALONE, _GESTURE_ALONE)
        shape = alone * unlike(torch.where(is_written[:, None] > 0, line, gesture))
        shape = shape + (1 - alone) * unlike(line + gesture)
        quick = correlation(
            _quick(line + gesture, weight), _quick(goal, weight), weight, floor=0.01
        )
        shape = shape + _WITHIN_NOTES * (1 - is_written) * (1 - quick)
        ruled = padded([x.ruled[:, None] for x in batch])[..., 0].to(line.device)
        shape = shape + _RULE_ON_SCORES * is_written * (
            1 - correlation(gesture, ruled, weight, floor=0.01)
        )
        importance = torch.where(is_written > 0, 0.6 + 1.2 * marked.clamp(max=0.5), 1)
        means = ((weight * line).sum(1) - level) ** 2 + (weight * gesture).sum(1) ** 2
        # The line belongs to the phrase. Jumps from note to note would be heard as flutter.
        jitter = (weight[:, 1:] * line.diff() ** 2).sum(1)
        return (importance * shape + (0.3 + 0.5 * is_written) * means + jitter).sum()

    @torch.no_grad()
    def calibrate(self) -> None:
        """Scale the phrasing to the depth of the curves that it learned from. The loss ignores that."""
        config, ratios = self.network.config, []
        ridden = [x for x in self.training if not x.is_written]
        for each in ridden[:: 1 + len(ridden) // _CALIBRATING_PHRASES]:
            inputs = padded([each.inputs(False, *each.labels)]).to(self.network.device)
            ours = self.network(inputs)[0].cpu().numpy() @ (config.line_gain, config.gesture_gain)
            heard = each.weight == 1
            ratios.append(each.spread_levels / (ours[heard].std() + 1e-6))
        self.scale(float(np.median(ratios or [1])))

    @torch.no_grad()
    def scale(self, gain: float) -> None:
        """Make the phrasing that many times as deep, within limits."""
        gain = float(np.clip(gain, *_GAINS))
        for parameter in self.network.head.parameters():
            parameter.mul_(gain)

    def validate(self) -> float:
        """Return one less the mean shape, whole and live, with scores and people counting alike."""
        config, device, shapes = self.network.config, self.network.device, defaultdict(list)
        lengths = [len(each.times_s) for each in self.validation]
        for indices in by_length(lengths, 4000, np.random.default_rng(0)):
            batch = [self.validation[index] for index in indices]
            goal, weight = padded([np.stack((x.goal, x.weight), axis=1) for x in batch]).unbind(2)
            for is_live in (False, True):
                outputs = self.network(
                    padded([x.inputs(is_live, *x.labels) for x in batch]).to(device)
                )
                guess = outputs.cpu() @ torch.tensor([config.line_gain, config.gesture_gain])
                found = correlation(guess, goal, weight / weight.sum(1, keepdim=True)).tolist()
                for each, shape in zip(batch, found, strict=True):
                    shapes[each.is_written].append(shape)
        return 1 - float(np.mean([np.mean(alike) for alike in shapes.values()]))


def _quick(values: Tensor, weight: Tensor) -> Tensor:
    """Return the values less their running mean."""
    both = functional.avg_pool1d(
        torch.stack((values * weight, weight), 1), _QUICK_FRAMES, 1, _QUICK_FRAMES // 2
    )
    return values - both[:, 0] / (both[:, 1] + 1e-9)


def _character(draw: np.random.Generator) -> tuple[str, str, Mood]:
    """Draw a role, a mood's name, and its qualities, which must also steer without the name."""
    role = str(draw.choice(ROLE_NAMES)) if draw.random() < 0.3 else AUTO
    name = str(draw.choice(MOOD_NAMES)) if draw.random() < 0.85 else AUTO
    return role, name if draw.random() < 0.8 else AUTO, MOODS.get(name, NEUTRAL)
