"""Reads and writes MIDI files, and plays them through FluidSynth."""
