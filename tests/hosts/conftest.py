import pytest

from support.reaper_stand_in.session import Project
from support.studio import Studio


@pytest.fixture
def studio(hairpin, tmp_path):
    hairpin("install", "reaper", "--to", tmp_path / "My Scrïpts")
    return lambda *tracks, **rest: Studio(tmp_path / "My Scrïpts", Project([*tracks], **rest))
