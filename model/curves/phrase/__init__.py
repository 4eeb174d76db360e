"""Stage 2: the level and the gesture that the notes and the examples give."""
