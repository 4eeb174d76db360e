"""Names the standard MIDI controllers that hold and end notes."""

CONTROL = 0xB0  # the status of a controller's message, less its channel
SUSTAIN, SOSTENUTO = 64, 66
ALL_SOUND_OFF, RESET_CONTROLLERS, ALL_NOTES_OFF = 120, 121, 123
