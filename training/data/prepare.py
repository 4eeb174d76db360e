"""Turns scores and MIDI files into phrases and whole movements, and assigns their splits."""

import multiprocessing
import os
import random
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from ...model.errors import UserError
from ...model.files.returned import without_our_curves
from ...model.files.song import MIDI_SUFFIXES, Song, files_in
from ...model.music.names import plain_words
from ...model.music.settings import Settings
from ...model.scores.musicxml import SCORE_SUFFIXES, read_score
from ...model.scores.score import MOVEMENT_GAP_BEATS
from ..progress import progress
from .dataset import Phrase
from .ensembles import Ensemble, score_ensembles
from .metadata import MetadataRow
from .midi_phrases import midi_ensembles, midi_phrases, tracks_with_dynamics
from .score_phrases import score_phrases

TEST_SHARE = 0.1
_FILES_WORTH_A_POOL = 200
_FOLDERS_TO_SPLIT_BY = 10

Item = TypeVar("Item", bound=Phrase | Ensemble)


class Material(NamedTuple):
    """The training data found in some files: phrases, and whole movements or cues."""

    phrases: list[Phrase]
    ensembles: list[Ensemble]


def gather(
    sources: Sequence[Path], longest_s: float, seed: int, warn: Callable[[str], None]
) -> Material:
    """Read the scores and MIDI files in `sources` as training data, warning of unreadable ones."""
    files = []
    for source in sources:
        if not source.exists():
            raise UserError(f"{source} does not exist; check the path")
        files += files_in(source, SCORE_SUFFIXES + MIDI_SUFFIXES) if source.is_dir() else [source]
    files = list(dict.fromkeys(files))
    read = partial(_material_of, longest_s=longest_s, seed=seed)
    found = Material([], [])
    with ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("spawn")) as pool:
        results = pool.map(read, files) if len(files) >= _FILES_WORTH_A_POOL else map(read, files)
        for result in progress(results, "cutting", total=len(files)):
            if isinstance(result, UserError):
                warn(f"passed over: {result}")
            else:
                found.phrases.extend(result.phrases)
                found.ensembles.extend(result.ensembles)
    if not found.phrases:
        raise UserError(
            f"no moving dynamics in the {len(files)} files found; give MusicXML scores with"
            " hairpins, or MIDI files with curves on CC 1, 11 or 2"
        )
    return found


def _material_of(path: Path, longest_s: float, seed: int) -> Material | UserError:
    """Return one file's phrases and movements. A UserError is returned instead of raised."""
    row = MetadataRow("", "train", Settings(), piece=f"{path.resolve().parent.name}/{path.stem}")
    rng = random.Random(f"{seed} {path.stem}")
    try:
        if path.suffix.lower() in SCORE_SUFFIXES:
            score = read_score(path, MOVEMENT_GAP_BEATS)
            phrases = list(score_phrases(score, row, longest_s, rng))
            ensembles = list(score_ensembles(score, row.piece))
            if not phrases and not ensembles:
                raise UserError(f"{path} has too few dynamics under sustained parts to learn from")
            return Material(phrases, ensembles)
        played = tracks_with_dynamics(piece := without_our_curves(Song.read(path).piece))
        phrases = list(midi_phrases(piece, played, row, longest_s, rng))
        return Material(phrases, midi_ensembles(piece, played, row.piece))
    except UserError as error:
        return error


def _composer(piece: str) -> str:
    """Return the first word of the folder in a "folder/piece" name, which is taken as composer."""
    return "".join(plain_words(piece.partition("/")[0]).split()[:1])


def groups_of(items: Sequence[Phrase | Ensemble]) -> list[str]:
    """Return each item's group, which a split must not divide, since parts and passages repeat.

    That is the composer, where there are enough folders such as `Haydn_Joseph`, and else the piece.
    """
    pieces = [item.piece for item in items]
    composers = {piece: _composer(piece) for piece in set(pieces)}
    is_filed = all("/" in piece for piece in composers)
    if is_filed and len(set(composers.values())) >= _FOLDERS_TO_SPLIT_BY:
        return [composers[piece] for piece in pieces]
    return pieces


def hold_out(items: Sequence[Item], share: float) -> tuple[list[Item], list[Item]]:
    """Return (kept, held out), holding out about `share` in whole groups, or none if only one."""
    groups = groups_of(items)
    sizes = Counter(groups)
    held, count = set(), 0
    for group in sorted(sizes, key=lambda group: (zlib.crc32(group.encode()), group)):
        if count < share * len(items) and count + sizes[group] <= 1.3 * share * len(items):
            held.add(group)
            count += sizes[group]
    if not held and len(sizes) > 1:
        held = {min(sizes, key=lambda group: (sizes[group], group))}
    return (
        [item for item, group in zip(items, groups, strict=True) if group not in held],
        [item for item, group in zip(items, groups, strict=True) if group in held],
    )


def with_splits(material: Material, test: Sequence[str], validation: Sequence[str]) -> Material:
    """Return the material with the named composers in test and val, and the rest in train.

    If `test` is empty, about a tenth is held out for it.
    """
    items: list[Phrase | Ensemble] = [*material.phrases, *material.ensembles]
    composers = {piece: _composer(piece) for piece in {item.piece for item in items}}
    named = {_composer(name): "val" for name in validation}
    named |= {_composer(name): "test" for name in test if name != "none"}
    if unknown := sorted(named.keys() - set(composers.values())):
        raise UserError(f"no usable music lies in a folder called {unknown[0]!r}; check the name")
    splits = {} if test else {item.piece: "test" for item in hold_out(items, TEST_SHARE)[1]}
    splits = {p: named.get(name) or splits.get(p, "train") for p, name in composers.items()}
    return Material(
        [replace(p, row=replace(p.row, split=splits[p.piece])) for p in material.phrases],
        [replace(ensemble, split=splits[ensemble.piece]) for ensemble in material.ensembles],
    )


def at_most(phrases: Sequence[Phrase], limit: int | None, seed: int) -> list[Phrase]:
    """Return up to `limit` random phrases, ending with test phrases for about a tenth."""
    test = [phrase for phrase in phrases if phrase.row.split == "test"]
    others = [phrase for phrase in phrases if phrase.row.split != "test"]
    if limit is None or limit >= len(phrases):
        return others + test
    rng = random.Random(seed)
    test = rng.sample(test, min(len(test), round(limit * TEST_SHARE)))
    return rng.sample(others, min(len(others), limit - len(test))) + test
