"""MIDI messages, the ports that carry them, and the guard against feedback."""
