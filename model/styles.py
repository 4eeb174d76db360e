"""Holds a player's styles. A style is a short vector of weights over the network's basis curves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .music.curve import Floats
from .music.instruments import AUTO, INSTRUMENTS
from .music.moods import MOODS, mood_named
from .music.settings import Settings


@dataclass(frozen=True, eq=False)
class Styles:
    """The usual style, those of other players, and those of moods, roles and instruments."""

    usual: Floats  # [bases]
    players: Floats  # [players, bases]: one for each take, in turn
    covariance: Floats  # [bases, bases], within phrases
    labelled: Mapping[str, Floats] = field(default_factory=dict)
    learned: frozenset[str] = frozenset()  # the labels that were fitted to people's curves

    @classmethod
    def only(cls, usual: Floats) -> "Styles":
        """Return the styles of a network that plays each mood and take by itself."""
        return cls(usual, usual[None], np.eye(len(usual)), learned=frozenset((AUTO, *MOODS)))

    def spread(self, style: Floats) -> float:
        """Return the standard deviation of a style's gesture over typical phrases, in levels."""
        return float(style @ self.covariance @ style + 1e-12) ** 0.5

    def stillness(self, mood: str) -> float:
        """Return how much a mood's gesture is slowed. A learned one has its pace in its style."""
        return 0.0 if mood in self.learned else mood_named(mood).stillness

    def held_levels(self, settings: Settings) -> float:
        """Return how far a long note swells. A learned mood has that in its style."""
        is_ruled = settings.mood not in self.learned
        return is_ruled * self.spread(self.of(settings)) * (1 - self.stillness(settings.mood) / 2)

    @cached_property
    def _known(self) -> dict[tuple[object, ...], Floats]:
        """The cache of `of`."""
        return {}

    def of(self, settings: Settings) -> Floats:
        """Return the style that the settings choose.

        Each label, and the take, turns the usual style towards its own. Their depths multiply.
        """
        player = self.players[settings.seed % len(self.players)]
        labels = labels_of(settings)
        key = labels, settings.seed % len(self.players), settings.variation
        if (style := self._known.get(key)) is None:
            depth = self.spread(self.usual)
            usual = self.usual / depth
            # The root lets a new take be heard at the default variation too.
            turned = usual + settings.variation**0.22 * (player / self.spread(player) - usual)
            for own in (self.labelled[label] for label in labels if label in self.labelled):
                turned = turned + own / self.spread(own) - usual
                depth *= self.spread(own) / self.spread(self.usual)
            if len(self._known) > 4096:
                self._known.clear()
            style = self._known[key] = depth * turned / self.spread(turned)
        return style


def labels_of(settings: Settings) -> tuple[str, ...]:
    """Return the labels that may have a style: the family, instrument, role and mood."""
    known = INSTRUMENTS.get(settings.instrument)
    return known.family if known else "", *settings.labels.values()
