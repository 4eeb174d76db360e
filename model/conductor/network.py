"""The conductor's network: the player's kind, smaller, with one output: levels from the middle."""

from ..player.network import Network
from ..player.weights import Config
from .features import INPUT_NAMES

# With the features' 8 s, the attention reaches under 30 s back on the widest frames.
CONFIG = Config(width=48, layers=2, heads=2, hidden=96, window=28)


def conductor_network(config: Config = CONFIG) -> Network:
    return Network(config, len(INPUT_NAMES), outputs=1)
