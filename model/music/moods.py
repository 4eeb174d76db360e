"""Describes MID-FiLD's 19 moods, each by a few measurable qualities.

Scores carry no mood labels, so this table is our own choice (model-labelled). The levels follow the
quadrant medians of the paper's Figure 3.
"""

from typing import NamedTuple


class Mood(NamedTuple):
    quadrant: int  # Russell's: 1 bright and aroused, 2 dark and aroused, 3 dark and calm, 4 calm
    level: int  # mean controller value when the range is on auto
    span: int  # max minus min when the range is on auto
    movement: float  # 0 to 1: how much single notes move, against the line of the phrase
    attack: float  # 0 creeps in, 1 bites
    taper: float  # 0 holds a last note to its end, 1 lets it die away
    peak: float  # 0 leans on the start of a long note, 1 grows to its end

    @property
    def stillness(self) -> float:
        """How much more slowly than usual its curve moves, from 0 to 1."""
        return max(1 - 2 * self.movement, 0)


NEUTRAL = Mood(0, 72, 76, 0.5, 0.42, 0.55, 0.5)

MOODS = {
    "bouncy": Mood(1, 77, 66, 0.80, 0.95, 0.70, 0.10),
    "calm": Mood(4, 66, 54, 0.12, 0.45, 0.20, 0.60),
    "dreamy": Mood(4, 67, 66, 0.25, 0.00, 1.00, 0.72),
    "funny": Mood(1, 74, 76, 0.95, 0.80, 0.35, 0.30),
    "groovy": Mood(1, 78, 62, 0.55, 1.00, 0.10, 0.40),
    "happy": Mood(1, 76, 66, 0.50, 0.70, 0.45, 0.35),
    "hopeful": Mood(1, 73, 72, 0.35, 0.35, 0.30, 0.75),
    "inspiring": Mood(1, 78, 80, 0.45, 0.50, 0.10, 0.90),
    "magical": Mood(4, 71, 74, 0.60, 0.15, 0.65, 0.80),
    "mysterious": Mood(3, 59, 70, 0.50, 0.00, 1.00, 0.35),
    "peaceful": Mood(4, 65, 52, 0.00, 0.10, 0.80, 0.45),
    "relaxing": Mood(4, 67, 50, 0.20, 0.55, 0.75, 0.10),
    "romantic": Mood(4, 74, 88, 0.65, 0.30, 0.60, 0.48),
    "sad": Mood(3, 61, 74, 0.35, 0.25, 0.95, 0.15),
    "scary": Mood(2, 84, 84, 0.85, 0.30, 0.25, 1.00),
    "sexy": Mood(4, 72, 74, 0.75, 0.10, 0.85, 0.25),
    "tense": Mood(2, 88, 74, 1.00, 0.90, 0.00, 0.90),
    "tragicomic": Mood(3, 66, 82, 0.85, 0.60, 0.90, 0.45),
    "uplifting": Mood(1, 80, 74, 0.55, 0.70, 0.15, 0.65),
}

# CC 102 counts from 1 in this order.
MOOD_NAMES = tuple(sorted(MOODS))


def mood_named(name: str) -> Mood:
    """Return the mood of that name, or the neutral one for `auto` or an unknown name."""
    return MOODS.get(name, NEUTRAL)
