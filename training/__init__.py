"""Builds datasets, trains the models on them, and measures the results."""
