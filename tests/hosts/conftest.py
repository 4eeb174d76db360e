import os

import pytest

from support.reaper_stand_in.session import Project
from support.studio import Studio


@pytest.fixture
def studio(hairpin, tmp_path):
    # On Windows, a stock Lua cannot open a path with an accent.
    folder = tmp_path / ("My Scripts" if os.name == "nt" else "My Scrïpts")
    hairpin("install", "reaper", "--to", folder)
    return lambda *tracks, **rest: Studio(folder, Project([*tracks], **rest))
