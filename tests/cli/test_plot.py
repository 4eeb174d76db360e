import numpy as np
from matplotlib.figure import Figure

from hairpin.cli.plot import _draw_track
from hairpin.model.music.direction import Direction
from hairpin.model.music.notes import end_of, shifted
from support.material import TUNE, dynamics, performer, piece_of_lines


def test_an_entry_is_not_drawn_with_the_last_phrases_value():
    phrase = TUNE[:6]
    entry_s = end_of(phrase) + 4
    piece = piece_of_lines({"Oboe": [*phrase, *shifted(phrase, entry_s)]})
    performance = performer().perform(piece, Direction())
    left, entry = dynamics(performance, "Oboe").held_at(np.array([entry_s - 2, entry_s]))
    axes = Figure().subplots()
    _draw_track(axes, piece.tracks[0], performance.tracks["Oboe"], piece.tempo)
    times_s, values = axes.lines[0].get_data()
    before = values[(times_s > entry_s - 2) & (times_s <= entry_s)]
    assert left != entry
    assert set(before[~np.isnan(before)]) == {entry}
