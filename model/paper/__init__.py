"""The MID-FiLD paper's token encoder-decoder."""
