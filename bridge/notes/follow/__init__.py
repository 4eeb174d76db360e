"""Recognises remembered music as it is played. It only chooses which curve to play."""
