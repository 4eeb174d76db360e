"""Loads model files, chooses devices, and runs the networks in their own process."""
