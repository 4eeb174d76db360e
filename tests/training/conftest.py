import random

import numpy as np
import pytest

from hairpin.model.music.curve import Curve
from hairpin.model.music.notes import end_of
from hairpin.model.music.settings import Settings
from hairpin.model.music.tempo import Bar
from hairpin.training.data.dataset import Phrase, write_dataset
from hairpin.training.data.metadata import MetadataRow
from support.material import melody

LEVELS = {"tense": 100, "happy": 80, "calm": 60, "sad": 40}


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """MID-FiLD's layout. The mood sets each curve's level, and whether it rises or falls."""
    draw, phrases = random.Random(0), []
    for index in range(96):
        notes, mood = melody(index, 4, pace=0.6), list(LEVELS)[index % 4]
        times_s = np.linspace(0, end_of(notes), 12, endpoint=False)
        slope = np.linspace(-15, 15, 12) * (1 if mood in ("tense", "happy") else -1)
        curve = Curve(times_s, np.rint(LEVELS[mood] + draw.gauss(0, 3) + slope))
        labels = draw.choice(["horn", "flute", "string_cello"]), draw.choice(["pad", "main_melody"])
        settings = Settings(*labels, mood, int(curve.values.min()), int(curve.values.max()))
        row = MetadataRow("", "train" if index < 56 else "test", settings)
        phrases.append(Phrase(row, tuple(notes), curve, (Bar(0, 2), Bar(2, 2))))
    folder = tmp_path_factory.mktemp("dataset")
    write_dataset(folder, phrases)
    return folder
