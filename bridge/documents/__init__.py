"""A piece with its choices, undo, curves and cue: a file, a REAPER project or the passes."""
