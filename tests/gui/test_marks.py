"""A row's markings, as they are laid out and painted."""

from itertools import pairwise

import numpy as np
import pytest
from PyQt6.QtCore import QRect
from PyQt6.QtGui import QImage, QPainter

from hairpin.gui.score.geometry import LOW_ROW
from hairpin.gui.score.marks import MarkLayout
from hairpin.model.music.steering import Mark
from hairpin.model.music.tempo import TempoMap

WIDTH = 600
TEXTS = "pp", "ff", "fp", "cresc.", "dim. to p", "<>", "mood=sad", "auto"


class Reader(QPainter):
    """Keeps each text that is painted, with its box."""

    def __init__(self, image):
        super().__init__(image)
        self.texts = []

    def drawText(self, box, flags, text):
        self.texts.append((text, box))
        super().drawText(box, flags, text)


def painted(marks, height, edges=(0, WIDTH)):
    layout = MarkLayout(tuple(marks), TempoMap(), 20, height)
    image = QImage(WIDTH, height, QImage.Format.Format_RGB32)
    image.fill(0)
    painter = Reader(image)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for left, right in pairwise(edges):
        painter.setClipRect(QRect(left, 0, right - left, height))
        layout.paint(painter, left, right)
    painter.end()
    pixels = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8)
    return pixels.astype(int), painter.texts


@pytest.mark.parametrize("height", [LOW_ROW - 1, 62])
@pytest.mark.parametrize("seed", range(4))
def test_marks_painted_in_strips_are_those_painted_at_once(qapp, seed, height):
    draw = np.random.default_rng(seed)
    marks = [
        Mark(beats, str(draw.choice(TEXTS)), None, draw.choice([None, beats + 6]))
        for beats in draw.integers(56, size=14).tolist()
    ]
    whole, _ = painted(marks, height)
    in_strips, _ = painted(marks, height, range(0, WIDTH + 1, 25))
    assert np.abs(whole - in_strips).max() < 24 < whole[::4].max()


@pytest.mark.parametrize("height", [LOW_ROW - 1, 62])
def test_crowded_dynamics_can_all_be_read(qapp, height):
    marks = Mark(0, "p"), Mark(0, "cresc. to mp"), Mark(3, "p"), Mark(3, "fp")
    texts = painted(marks, height)[1]
    assert [text for text, _ in texts] == ["p", "p", "fp"]
    assert all(a.right() <= b.left() for (_, a), (_, b) in pairwise(texts))


def test_only_the_marks_that_are_due_are_painted(qapp):
    marks = [Mark(4 * bar, "pp") for bar in range(1000)]
    assert len(painted(marks, 62)[1]) <= WIDTH / 40 + 1
