"""Runs the paper's model, a few whole bars at a time."""

import dataclasses
import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..curves.levels import MEAN_PLACE, STEPS_PER_LEVEL, value_range
from ..engine import LiveRequest, Part
from ..music.curve import Curve, Floats
from ..music.instruments import AUTO
from ..music.notes import Note, end_of, notes_from, split_at_rests
from ..music.roles import guess_role
from ..music.sections import in_force
from ..music.settings import Settings
from ..styles import Styles
from . import tokens
from .decoding import Prompt, generate
from .network import PaperConfig, PaperNetwork

_BATCH = 32
_BAR_S = 2.0  # where the bar lines are not known
_MAX_NOTES = 400  # in one prompt: attention grows with the square
_LONG_REST_S = 2.0


class Bars(NamedTuple):
    """A few whole bars of one track, which the network reads at once."""

    notes: Sequence[Note]
    settings: Settings
    bar_lines_s: tuple[float, ...]


def metadata_for(config: PaperConfig, settings: Settings) -> tokens.Metadata:
    """Return the settings as metadata. A label unseen in training becomes the commonest one."""
    labels = []
    for name, label in settings.labels.items():
        known = config.labels.get(name, [AUTO])
        labels.append(label if label in known else known[0])
    low, high = value_range(settings) if config.sees_limits else (None, None)
    return tokens.Metadata(labels[0], labels[1], labels[2], low, high)


def _bar_lines_over(lines_s: Sequence[float], start_s: float, end_s: float) -> list[float]:
    """Return the bar lines that enclose `start_s` to `end_s`, extrapolating unknown ones."""
    first = max(bisect_right(lines_s, start_s + 1e-6) - 1, 0)
    lines = list(lines_s[first : bisect_right(lines_s, end_s - 1e-6) + 1]) or [start_s]
    while lines[0] > start_s + 1e-6:
        lines.insert(0, lines[0] - _BAR_S)
    while len(lines) < 2 or lines[-1] < end_s - 1e-6:
        lines.append(lines[-1] + (lines[-1] - lines[-2] if len(lines) > 1 else _BAR_S))
    return lines


def _notes_within(notes: Sequence[Note], start_s: float, end_s: float) -> tuple[Note, ...]:
    """Return the notes that sound between the two times, cut to begin at `start_s` or later."""
    return tuple(
        note._replace(start_s=max(note.start_s, start_s), length_s=min(note.length_s, left_s))
        for note in notes
        if note.start_s < end_s - 1e-6 and (left_s := note.end_s - start_s) > 1e-6
    )


class PaperEngine:
    """The `Engine` for the paper's model. Its one basis curve is the curve that it writes."""

    makes_takes = hears_labels = True
    styles = Styles.only(np.ones(1))

    def __init__(self, network: PaperNetwork, name: str) -> None:
        self.network = network
        self.name = name
        self.device = network.head.weight.device.type
        self._bar_of_stream: dict[int, tuple[object, Curve]] = {}

    def raw(self, phrases: Sequence[Bars]) -> list[Curve]:
        """Return each phrase's CC curve as the network generates it, with no post-processing."""
        prompts = [
            Prompt(
                tokens.encode_notes(phrase.notes[:_MAX_NOTES], phrase.bar_lines_s),
                tokens.encode_metadata(metadata_for(self.network.config, phrase.settings)),
                phrase.settings.variation,
                phrase.settings.seed,
            )
            for phrase in phrases
        ]
        order = sorted(range(len(prompts)), key=lambda index: len(prompts[index].notes))
        written: dict[int, list[int]] = {}
        for start in range(0, len(order), _BATCH):
            batch = order[start : start + _BATCH]
            found = generate(self.network, [prompts[index] for index in batch])
            written.update(zip(batch, found, strict=True))
        return [tokens.decode_curve(written[i], p.bar_lines_s) for i, p in enumerate(phrases)]

    def bases(self, parts: Sequence[Part]) -> list[np.ndarray]:
        """Return each part's line in levels, by decoding a few bars at a time and joining them."""
        cuts = [list(self._phrases(part)) for part in parts]
        curves = iter(self.raw([phrase for phrases in cuts for phrase in phrases]))
        shapes = []
        for part, phrases in zip(parts, cuts, strict=True):
            pieces = [_trimmed_to_notes(_in_levels(next(curves), x), x) for x in phrases]
            shapes.append(Curve.joined(pieces).at(part.frames_s)[:, None])
        return shapes

    def _phrases(self, part: Part) -> Iterator[Bars]:
        """Cut a part at long rests and into groups of bars as long as the training phrases."""
        played = notes_from(part.notes.tolist())
        chosen = _with_a_role(part.settings, played)
        table = [chosen, *(section.applied_to(chosen) for section in part.sections)]
        count = 0
        for notes in split_at_rests(played, _LONG_REST_S):
            lines_s = _bar_lines_over(part.bar_lines_s, notes[0].start_s, end_of(notes))
            pieces = math.ceil((len(lines_s) - 1) / self.network.config.phrase_bars)
            edges = np.linspace(0, len(lines_s) - 1, pieces + 1).round().astype(int).tolist()
            begun = in_force(part.sections, np.array(lines_s))
            for first, last in pairwise(edges):
                if inside := _notes_within(notes, lines_s[first], lines_s[last]):
                    count += 1  # varies the seed, so that a repeated phrase differs
                    settings = table[begun[first]]
                    settings = dataclasses.replace(settings, seed=settings.seed ^ count << 8)
                    yield Bars(inside, settings, tuple(lines_s[first : last + 1]))

    def live_bases(self, requests: Sequence[LiveRequest], frames_s: Floats) -> np.ndarray:
        """Return each live track's line at `frames_s`, from a cached curve for its current bar.

        A bar is decoded when it is reached, and again if its known notes or the settings change.
        """
        due = {}
        for request in requests:
            known_s = request.now_s + request.horizon_s
            notes = [
                Note(start_s, min(length_s, known_s + _BAR_S - start_s), pitch, velocity)
                for start_s, length_s, pitch, velocity in notes_from(request.notes.tolist())
            ]
            heard = _notes_within(notes, request.now_s, math.inf) or notes[-1:]
            first_s = heard[0].start_s
            until_s = max(known_s, first_s) + 1e-3
            lines_s = _bar_lines_over(request.bar_lines_s, first_s, until_s)[:4]
            whole = lines_s[1] <= known_s + 0.02
            key = (round(lines_s[0], 1), whole or len(heard), request.settings)
            if self._bar_of_stream.get(request.stream, (None,))[0] != key:
                inside = _notes_within(notes, lines_s[0], lines_s[-1])
                settings = _with_a_role(request.settings, inside)
                due[request.stream] = key, Bars(inside, settings, (*lines_s,))
        curves = self.raw([phrase for _, phrase in due.values()])
        for (stream, (key, phrase)), curve in zip(due.items(), curves, strict=True):
            self._bar_of_stream[stream] = key, _in_levels(curve, phrase)
        pairs = zip(requests, frames_s, strict=True)
        line = np.array([self._bar_of_stream[x.stream][1].at(times_s) for x, times_s in pairs])
        return line[..., None]

    def warm_up(self) -> None:
        self.raw([Bars((Note(0, 1, 60, 80),), Settings(), (0, _BAR_S))])


def _with_a_role(settings: Settings, notes: Sequence[Note]) -> Settings:
    """Return the settings with an `auto` role replaced by one guessed from the notes."""
    return (
        dataclasses.replace(settings, role=guess_role(notes)) if settings.role == AUTO else settings
    )


def _in_levels(curve: Curve, phrase: Bars) -> Curve:
    """Convert a generated curve from CC values in the phrase's range to levels around 0."""
    low, high = value_range(phrase.settings)
    usual_low, usual_high = value_range(
        dataclasses.replace(phrase.settings, minimum=None, maximum=None)
    )
    unit = (curve.values - low) / max(high - low, 24) - MEAN_PLACE
    return Curve(curve.times_s, unit * (usual_high - usual_low) / STEPS_PER_LEVEL)


def _trimmed_to_notes(curve: Curve, phrase: Bars) -> Curve:
    """Trim a curve to its phrase's notes, stopping short so that it can glide to the next."""
    start_s = phrase.notes[0].start_s
    end_s = max(min(end_of(phrase.notes), phrase.bar_lines_s[-1] - 0.2), start_s)
    inside_s = curve.times_s[(curve.times_s > start_s) & (curve.times_s < end_s)]
    times_s = np.array([start_s, *inside_s, end_s])
    return Curve(times_s, curve.at(times_s))
