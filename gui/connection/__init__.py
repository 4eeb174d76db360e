"""The small panel's picture of the bridge, as OSC tells it."""
