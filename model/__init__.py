"""Holds notes, settings and curves, MIDI files, and the networks with their inference."""
