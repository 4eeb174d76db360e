"""Locates the folder that holds the user's cues and models."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    """Return $HAIRPIN_HOME, or else the system's data folder for Hairpin."""
    return Path(os.environ.get("HAIRPIN_HOME") or platformdirs.user_data_path("Hairpin", False))
