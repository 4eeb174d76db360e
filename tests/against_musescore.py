"""Measures the score reader and the curves against MuseScore's MIDI export. It is run by hand.

python tests/against_musescore.py EXPORTS SCORE...    # makes missing exports with mscore3
python tests/against_musescore.py --readers EXPORTS SCORE...    # and the libraries' readers
"""

import argparse
import base64
import os
import subprocess
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree.ElementTree import ElementTree

import numpy as np

from hairpin.model.curves.ask.guides import _with_velocities
from hairpin.model.files.reading import read_song
from hairpin.model.files.song import Song
from hairpin.model.music.notes import sounding
from hairpin.model.scores.dynamics import read_dynamics
from hairpin.model.scores.musicxml import read_score
from hairpin.model.scores.playing import _stretches
from hairpin.model.scores.repeats import playing_order, read_jumps
from hairpin.model.scores.staves import staves_of
from hairpin.model.scores.xml_files import read_tree
from support.material import performer

NEAR_BEATS = 1 / 16
ORNAMENTS = {"trill-mark", "mordent", "inverted-mordent", "turn", "inverted-turn", "wavy-line"}
ORNAMENTS |= {"glissando", "arpeggiate", "tremolo", "grace"}
HELD_S = 0.8


def exported(score, folder):
    path = folder / f"{score.parent.name}-{score.stem}.mid"
    if not path.exists():
        environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
        subprocess.run(["mscore3", "-f", "-o", path, score], env=environment, capture_output=True)
    return Song.read(path).piece if path.exists() else None


def comparable(path, folder):
    """Return the score's path, or that of a copy with no repeats, where MuseScore would go astray.

    It takes a file of several movements for one, so that a later repeat goes back too far.
    """
    bars = read_score(path).measures
    seams = (
        i for i, x in enumerate(bars) if i and (x.is_numbered_anew or bars[i - 1].ends_movement)
    )
    later = bars[next(seams, len(bars)) :]
    if not any(bar.repeat_times or bar.signs for bar in later):
        return path
    root = read_tree(path)
    for parent in list(root.iter()):
        parent[:] = [x for x in parent if x.tag not in ("repeat", "ending", "segno", "coda")]
    for measure in root.iter("measure"):
        measure[:] = [x for x in measure if not read_jumps(x)]
    copy = folder / path.parent.name / f"{path.stem}-without-repeats.musicxml"
    copy.parent.mkdir(exist_ok=True)
    ElementTree(root).write(copy, "utf-8", xml_declaration=True)
    return copy


def notes_of(piece):
    return np.concatenate([x.notes[:, [0, 2]] for x in piece.tracks if x.holds != "drums"])


def ornament_spans(score):
    """Beats from and to, as played. A grace note takes in its main note, which it may delay."""
    spans = []
    for part in score.parts:
        for note in (x for x in part.notes + part.graces if x.signs & ORNAMENTS):
            first, last = score.tempo.beats([note.start, note.start + note.length]).tolist()
            reach = "grace" in note.signs or "tremolo" in note.signs
            spans.append((first - 0.5 * reach, last + reach, note.pitch))
    return [
        (first + x.shift_beats, last + x.shift_beats, pitch)
        for x in _stretches(list(playing_order(score.measures)))
        for first, last, pitch in spans
        if first < x.to_beats and last > x.from_beats
    ]


def agreement(ours, theirs, ornaments):
    """Return how many notes of either list have a twin in the other, and how many there are."""
    counts = Counter()
    for own, other in ((ours, theirs), (theirs, ours)):
        plain = np.ones(len(own), bool)
        for first, last, pitch in ornaments:
            plain &= (own[:, 0] < first - 0.01) | (own[:, 0] > last) | (abs(own[:, 1] - pitch) > 4)
        keys, wanted = (np.sort(1e6 * x[:, 1] + x[:, 0]) for x in (other, own[plain]))
        first, stop = keys.searchsorted((wanted - NEAR_BEATS, wanted + NEAR_BEATS))
        counts.update(same=int((stop > first).sum()), all=len(wanted))
    return counts


def dynamics_figures(score, piece):
    """Yield ("r", value) for each part whose level moves, and ("way", bool) for each hairpin."""
    curves, stretches = (
        performer().perform(piece).tracks,
        _stretches(list(playing_order(score.measures))),
    )
    for staff in (x for part in score.parts if part.can_swell for x in staves_of(part)):
        written, notes = (
            read_dynamics(staff.marks),
            [x for x in staff.notes if "pizzicato" not in x.signs],
        )
        starts, ends = score.tempo.beats(
            np.reshape([(x.start, x.start + x.length) for x in notes], (-1, 2)).T
        )
        inside = [
            (x, (starts > x.from_beats - 1e-4) & (starts < x.to_beats - 1e-4)) for x in stretches
        ]
        played = {
            (round(at + x.shift_beats, 2), n.pitch)
            for x, here in inside
            for at, n, ok in zip(starts, notes, here, strict=True)
            if ok
        }

        def likeness(track, played=played):
            own = {(round(at, 2), pitch) for at, _, pitch, _ in track.notes.tolist()}
            return len(own & played) / max(len(own | played), 1)

        drawn = [x for x in piece.tracks if curves[x.id].lanes]
        if not drawn or not played:
            continue
        track = max(drawn, key=lambda x: (round(likeness(x), 1), staff.name in x.name, likeness(x)))
        if likeness(track) < 0.3:
            continue
        curve = curves[track.id].lanes["dynamics"].messages
        own, pairs = (
            _with_velocities(track.controller(2, piece.tempo), track.notes_s(piece.tempo)),
            [],
        )
        for x in stretches:
            beats = np.arange(x.from_beats + 0.06, x.to_beats, 0.125)
            times_s = piece.tempo.seconds(beats + x.shift_beats)
            heard = sounding(track.notes_s(piece.tempo), times_s) & sounding(
                np.column_stack((starts, ends - starts)), beats
            )
            pairs.append(
                np.array(
                    (
                        written.line.at(score.tempo.seconds(beats)),
                        curve.held_at(times_s),
                        own.held_at(times_s),
                    )
                )[:, heard]
            )
            for hairpin in written.hairpins:
                first, last = score.tempo.beats(hairpin[:2])
                spans = np.array((starts, ends)).clip(
                    max(first, x.from_beats), min(last, x.to_beats)
                )
                from_s, to_s = piece.tempo.seconds(spans + x.shift_beats)
                if (
                    first < x.to_beats
                    and last > x.from_beats
                    and (held := to_s - from_s >= HELD_S).any()
                ):
                    moves = curve.held_at(to_s[held] - 0.1) - curve.held_at(from_s[held] + 0.05)
                    yield "way", hairpin.direction * moves.sum() > 0
                    there = own.held_at(to_s[held] - 0.1) - own.held_at(from_s[held] + 0.05)
                    if hairpin.direction * there.sum() > 0:
                        yield (
                            "way, where the file's own level moves",
                            hairpin.direction * moves.sum() > 0,
                        )
        levels, values, own_values = np.concatenate(pairs, axis=1)
        if len(levels) > 20 and levels.std() >= 0.5:
            yield "r", np.corrcoef(levels, values)[0, 1]
            if own_values.std():
                yield "r of the file's own level", np.corrcoef(levels, own_values)[0, 1]
                yield "r with the file's own level", np.corrcoef(values, own_values)[0, 1]


def by_music21(path, out):
    import music21

    music21.converter.parse(path, forceSource=True, storePickle=False).write("midi", out)


def by_partitura(path, out):
    import partitura

    score = partitura.score.unfold_part_maximal(partitura.load_score(str(path)))
    partitura.save_score_midi(score, out, anacrusis_behavior="shift")


def by_verovio(path, out):
    import verovio

    verovio.enableLog(verovio.LOG_OFF)
    toolkit = verovio.toolkit()
    toolkit.setOptions({"breaks": "none"})
    if not toolkit.loadFile(str(path)):
        raise ValueError("not loaded")
    out.write_bytes(base64.b64decode(toolkit.renderToMIDI()))


def read_by(write, path):
    if write is None:
        return read_song(path).piece
    with tempfile.TemporaryDirectory() as folder:
        write(path, out := Path(folder, "out.mid"))
        return Song.read(out).piece


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readers", action="store_true")
    parser.add_argument("exports", type=Path)
    parser.add_argument("scores", type=Path, nargs="+")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    readers = {"hairpin": None}
    if args.readers:
        readers |= {"music21": by_music21, "partitura": by_partitura, "verovio": by_verovio}
    counts, figures = defaultdict(Counter), defaultdict(list)
    for given in args.scores:
        try:
            theirs = exported(path := comparable(given, args.exports), args.exports)
            score = read_score(path)
            ornaments, wanted = ornament_spans(score), notes_of(theirs)
        except Exception:
            continue
        for name, write in readers.items():
            began_s = time.perf_counter()
            try:
                ours = read_by(write, path)
                found = agreement(notes_of(ours), wanted, ornaments)
            except Exception:
                found = Counter(failed=1, all=len(wanted))
            counts[name].update(found, files=1, seconds=time.perf_counter() - began_s)
            counts[name]["copies"] += path != given
            counts[name]["whole"] += found["same"] >= 0.98 * found["all"]
            if not args.readers and found["same"] < 0.98 * found["all"]:
                print(f"{path}: {found['same'] / found['all']:.1%} of {found['all']}", flush=True)
        for source, piece in () if args.readers else (("MusicXML", ours), ("MIDI", theirs)):
            for kind, value in dynamics_figures(score, piece):
                figures[source, kind].append(value)
    for name, x in counts.items():
        print(
            f"{name}: {x['same'] / x['all']:.2%} of the notes agree; of {x['files']} files"
            f" {x['whole']} agree and {x['failed']} fail; {x['seconds']:.0f} s;"
            f" {x['copies']} without their repeats"
        )
    for (source, kind), values in figures.items():
        print(f"from {source}, {kind}: {np.mean(values):.3f} over {len(values)}")


if __name__ == "__main__":
    main()
