"""What the note process and the service both use: messages, MIDI, OSC, the clock and memory."""
