"""Holds the files that `hairpin install` gives to hosts, and the bridge's side of REAPER."""
