"""Runs the paper's model, a bar at a time."""

import dataclasses
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..curves.levels import resting_level, scale_of, value_range
from ..engine import LiveRequest, Part
from ..music.curve import Curve, Floats, ramp
from ..music.instruments import AUTO
from ..music.notes import Note, end_of, notes_from, split_at_rests
from ..music.roles import guess_role
from ..music.sections import in_force
from ..music.settings import Settings
from ..player.backend import backend_on
from ..styles import Styles
from . import tokens
from .decoding import Prompt, generate
from .network import PaperConfig, PaperNetwork

_BATCH = 32
_BAR_S = 2.0  # where the bar lines are not known
_MAX_NOTES = 400  # in one prompt: attention grows with the square
_LONG_REST_S = 2.0
_DEEPEST = 4.0  # levels. A range's very ends would take infinitely many.
_EARLY_S = 0.03  # a note may cross a bar line by so much, and not count beyond it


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


def _notes_within(notes: Sequence[Note], from_s: float, to_s: float) -> tuple[Note, ...]:
    """Return the notes that sound between the two times, cut to them."""
    cut = ((x, max(x.start_s, from_s), min(x.end_s, to_s)) for x in notes if x.start_s < to_s)
    return tuple(x._replace(start_s=a, length_s=b - a) for x, a, b in cut if b - a > _EARLY_S)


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
            with backend_on(self.device).lock:
                found = generate(self.network, [prompts[index] for index in batch])
            written.update(zip(batch, found, strict=True))
        return [tokens.decode_curve(written[i], p.bar_lines_s) for i, p in enumerate(phrases)]

    def _lines(self, windows: Sequence[Bars]) -> list[Curve]:
        """Return each window's curve in levels."""
        return list(map(_in_levels, self.raw(windows), windows))

    def bases(self, parts: Sequence[Part]) -> list[np.ndarray]:
        """Return each part's line in levels, written a bar at a time as it would be live."""
        shapes = []
        for part in parts:
            bars, pieces = list(_bars_of(part)), list[Curve]()
            lines = self._lines([window for *_, window in bars])
            for (is_first, from_s, to_s, _), line in zip(bars, lines, strict=True):
                pieces.append(_continued(line if is_first else pieces[-1], line, from_s, to_s))
            shapes.append(Curve.joined(pieces).at(part.frames_s)[:, None])
        return shapes

    def live_bases(self, requests: Sequence[LiveRequest], frames_s: Floats) -> np.ndarray:
        """Return each live track's line at `frames_s`, from a cached curve for its current bar.

        A bar is decoded when it is reached, and again if its known notes or the settings change.
        """
        due = {}
        for request in requests:
            now_s, known_s = request.now_s, request.now_s + request.horizon_s
            passages = split_at_rests(notes_from(request.notes.tolist()), _LONG_REST_S)
            notes = next((x for x in passages if end_of(x) > now_s), passages[-1])
            first_s = min(max(now_s, notes[0].start_s), end_of(notes) - 1e-3)
            from_s, to_s = _bar_lines_over(request.bar_lines_s, first_s, first_s + 1e-3)[:2]
            is_last = end_of(notes) < min(to_s + _EARLY_S, known_s - _LONG_REST_S / 2)
            window = _window(notes, request.settings, from_s, to_s, is_last)
            key = round(from_s, 1), [note.pitch for note in window.notes], request.settings
            known = self._bar_of_stream.get(request.stream)
            if not known or known[0] != key:
                before = known[1] if known and notes[0].start_s < now_s - _EARLY_S else None
                due[request.stream] = key, before, first_s, to_s, window
        lines = self._lines([window for *_, window in due.values()])
        for (stream, (key, before, from_s, to_s, _)), line in zip(due.items(), lines, strict=True):
            self._bar_of_stream[stream] = key, _continued(before or line, line, from_s, to_s)
        pairs = zip(requests, frames_s, strict=True)
        return np.array([self._bar_of_stream[x.stream][1].at(at_s)[:, None] for x, at_s in pairs])

    def warm_up(self) -> None:
        self.raw([Bars((Note(0, 1, 60, 80),), Settings(), (0, _BAR_S))])


def _bars_of(part: Part) -> Iterator[tuple[bool, float, float, Bars]]:
    """Yield for each bar of each passage: whether it is the first, its two ends, its window."""
    table = [part.settings, *(section.applied_to(part.settings) for section in part.sections)]
    for notes in split_at_rests(notes_from(part.notes.tolist()), _LONG_REST_S):
        end_s = end_of(notes)
        lines_s = _bar_lines_over(part.bar_lines_s, notes[0].start_s, end_s)
        begun = in_force(part.sections, np.array(lines_s))
        for index, (from_s, to_s) in enumerate(pairwise(lines_s)):
            window = _window(notes, table[begun[index]], from_s, to_s, end_s < to_s + _EARLY_S)
            yield not index, max(from_s, notes[0].start_s), min(to_s, end_s), window


def _window(
    notes: Sequence[Note], settings: Settings, from_s: float, to_s: float, is_last: bool
) -> Bars:
    """Return what the network reads to write one bar of a passage.

    It knows only phrases, which it opens softly and lets die away. So it gets the bar before, and
    this bar twice more in place of the next ones, which are not known live.
    """
    bar_s, has_begun = to_s - from_s, notes[0].start_s < from_s - _EARLY_S
    copies = () if is_last else (1, 2)
    lines_s = from_s + bar_s * np.arange(-1 if has_begun else 0, 2 + len(copies))
    heard = _notes_within(notes, lines_s[0], to_s)
    own = _notes_within(heard, from_s, to_s)
    for copy in copies:
        heard += tuple(note._replace(start_s=note.start_s + copy * bar_s) for note in own)
    role = guess_role(heard) if settings.role == AUTO else settings.role
    # The notes vary the seed, or every bar would make the same choices.
    seed = settings.seed ^ zlib.crc32(bytes(note.pitch for note in heard)) >> 1
    return Bars(heard, dataclasses.replace(settings, role=role, seed=seed), (*lines_s,))


def _continued(before: Curve, line: Curve, from_s: float, to_s: float) -> Curve:
    """Return `line` between the two times, tilted so that it starts where `before` is."""
    times_s = np.array(
        [from_s, *line.times_s[(line.times_s > from_s) & (line.times_s < to_s)], to_s]
    )
    gap = before.value_at(from_s) - line.value_at(from_s)
    return Curve(times_s, line.at(times_s) + gap * (1 - ramp(times_s, from_s, to_s + 1e-6)))


def _in_levels(curve: Curve, phrase: Bars) -> Curve:
    """Return the phrasing that gives the curve's CC values, at the level of an unmarked part."""
    scale = scale_of(phrase.settings.minimum, phrase.settings.maximum)
    base = np.full(len(curve), scale.base(resting_level(phrase.settings)))
    levels = scale.phrasing(base, curve.values)
    return Curve(curve.times_s, levels.clip(-_DEEPEST, _DEEPEST) / scale.gain)
