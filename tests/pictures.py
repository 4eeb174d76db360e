"""Draws the manual's plots of moods, imitation and an arc: `python tests/pictures.py`"""

import numpy as np
from matplotlib.figure import Figure

from hairpin.model.curves.levels import value_of
from hairpin.model.music.markings import LEVELS
from hairpin.model.music.notes import end_of, notes_from, shifted, sounding
from hairpin.model.music.settings import Settings
from hairpin.model.scores.musicxml import read_score
from hairpin.training.data.ensembles import score_ensembles
from hairpin.training.measure.arcs import piece_of
from support.cues import midi_track, perform, song_of
from support.material import DATA, ROOT, TUNE, dynamics, melody, performer, rendered

OURS, YOURS, GREY = "#d9730d", "#2b6cb0", "#a9b8c8"
DYNAMICS = "pp", "mp", "f", "fff"


def figure_of(titles, height, columns=1):
    figure = Figure((11, height), layout="constrained")
    rows = figure.subplots(len(titles) // columns, columns, sharex=True).ravel()
    for axes, title in zip(rows, titles, strict=True):
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_yticks([value_of(LEVELS[name]) for name in DYNAMICS], DYNAMICS)
        axes.set_ylim(0, 127)
        axes.spines[["top", "right"]].set_visible(False)
    for axes in rows[-columns:]:
        axes.set_xlabel("seconds")
    return figure, rows


def draw_curve(axes, notes, values_at, **look):
    times_s = np.arange(0, end_of(notes), 0.02)
    axes.plot(times_s, np.where(sounding(notes, times_s), values_at(times_s), np.nan), **look)


def draw_notes(axes, notes):
    starts_s, lengths_s, pitches, _ = np.transpose(notes)
    heights = 8 + 14 * (pitches - pitches.min()) / np.ptp(pitches)
    axes.hlines(heights, starts_s, starts_s + lengths_s, color=GREY, linewidth=3)


def moods():
    names = "calm", "sad", "romantic", "happy", "inspiring", "tense"
    figure, rows = figure_of([name.title() for name in names], 5.2, columns=2)
    notes = [note for note in TUNE if note.start_s < 16]
    for axes, name in zip(rows, names, strict=True):
        draw_curve(axes, notes, rendered(notes, Settings("oboe", mood=name)).held_at, color=OURS)
        draw_notes(axes, notes)
    return figure


def imitation():
    before = "Before: your three phrases (blue), and Hairpin's own phrasing"
    figure, rows = figure_of([before, 'After "Play the rest like this"'], 4)
    shown, rest = (
        [note for n in phrases for note in shifted(melody(n + 1, 6, 1.6), 11 * n)]
        for phrases in ((0, 1, 2), (3, 4))
    )
    ride = [
        (note.start_s + time_s, round(100 - 45 * (time_s / note.length_s) ** 0.5))
        for note in shown
        for time_s in np.arange(0, note.length_s, 0.05)
    ]
    piece = song_of(midi_track("Violin", shown + rest, 0, {1: ride})).piece
    for imitate, axes in enumerate(rows):
        curve = dynamics(perform(None, piece=piece, fill=1, imitate=imitate), "Violin/1/1")
        draw_curve(axes, shown, curve.held_at, color=YOURS)
        draw_curve(axes, rest, curve.held_at, color=OURS)
        draw_notes(axes, shown + rest)
    return figure


def arc():
    score = read_score(DATA / "scores/orchestra/Beach_Amy/Beach_Op.32_1.mxl")
    ensemble = next(score_ensembles(score, "Beach"))
    performance = performer().perform(*piece_of(ensemble, Settings().variation))
    figure, rows = figure_of(["Violin", "Horn"], 4)
    for axes, instrument in zip(rows, ("string_violin", "horn"), strict=True):
        index = [(x.instrument, x.kind) for x in ensemble.voices].index((instrument, "sustained"))
        notes, written = notes_from(ensemble.voices[index].notes.tolist()), ensemble.written[index]
        look = {"color": GREY, "linewidth": 5, "label": "as written"}
        draw_curve(axes, notes, lambda at, line=written: value_of(line.at(at)), **look)
        look = {"color": OURS, "linewidth": 1, "label": "Hairpin, from the notes alone"}
        draw_curve(axes, notes, dynamics(performance, str(index)).held_at, **look)
        axes.set_xlim(0, 240)
    figure.legend(handles=rows[0].lines, loc="outside upper right", ncols=2, frameon=False)
    return figure


if __name__ == "__main__":
    for name, figure in {"moods": moods(), "imitation": imitation(), "arc": arc()}.items():
        figure.savefig(ROOT / "docs" / "images" / f"{name}.png", dpi=100)
