"""Scores and datasets in; trained models and their measurements out."""
