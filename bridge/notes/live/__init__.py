"""The path of a live note through the bridge, and the curves that are sent with it."""
