"""Holds the conductor, the network that reads every track and gives the ensemble one level."""
