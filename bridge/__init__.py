"""The resident bridge: ports, OSC and timing. It imports neither torch nor Qt."""
