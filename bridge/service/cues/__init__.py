"""Defines cues (the user's stored work), their file format, and the folder that holds them."""
