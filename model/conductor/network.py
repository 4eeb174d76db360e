"""Defines the conductor's network: a smaller transformer of the player's kind."""

from ..player.network import Network
from ..player.weights import Config
from .features import INPUT_NAMES

# With the features' 8 s, the attention reaches under 30 s back on the widest frames.
CONFIG = Config(width=48, layers=2, heads=2, hidden=96, window=28, outputs=1)


def conductor_network(config: Config = CONFIG) -> Network:
    """Return an untrained conductor network. Its one output is the offset from the middle level."""
    return Network(config, len(INPUT_NAMES))
