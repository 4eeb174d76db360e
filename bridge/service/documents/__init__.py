"""Holds open work (a file, a REAPER project or live passes) with its undo, curves and cue."""
