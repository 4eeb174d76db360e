"""Reads MusicXML scores, both for users and for training."""
