"""Matches the tracks and bars of two versions of a piece, and moves the steering to follow."""
