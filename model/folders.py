"""Where a user's cues and models live."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    return Path(os.environ.get("HAIRPIN_HOME") or platformdirs.user_data_path("Hairpin", False))
