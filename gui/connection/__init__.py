"""The panel's OSC connection to the note process."""
