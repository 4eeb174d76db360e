"""Implements the MID-FiLD paper's token encoder-decoder."""
