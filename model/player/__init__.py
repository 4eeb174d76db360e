"""Holds the player, the default model: a causal transformer over frames of a tenth of a second."""
