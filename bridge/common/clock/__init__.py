"""The host's clock: tempo, metre and song position."""
