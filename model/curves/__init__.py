"""Turns a piece and the user's choices into controller curves."""
