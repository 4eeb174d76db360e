"""The widgets of the panel. The score window uses some of them too."""
