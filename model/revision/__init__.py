"""Follows a piece's tracks, bars, steering and controller points through its revisions."""
