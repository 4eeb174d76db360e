"""Takes live tracks through the stages, half a second at a time."""
