"""The Qt panel, a client of the bridge's OSC interface."""
