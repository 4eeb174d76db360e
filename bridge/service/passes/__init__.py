"""Recorded passes, which never change, and what is derived from them."""
