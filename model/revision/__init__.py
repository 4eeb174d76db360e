"""Follows a piece through its revisions: which tracks and bars are the same, and what moves."""
