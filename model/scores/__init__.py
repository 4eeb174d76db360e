"""Reads MusicXML scores, for users and for training alike."""
