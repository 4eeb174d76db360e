"""The panel's OSC connection to the bridge, and its copy of the bridge's state."""
