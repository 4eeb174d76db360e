"""The bridge, which runs in the background: MIDI, OSC and timing. It loads no torch or Qt."""
