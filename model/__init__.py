"""Notes, settings and curves; MIDI files; the networks and their inference."""
