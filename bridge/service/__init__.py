"""Runs the process that holds the documents, and answers commands, REAPER and the panel."""
