import errno
import os

import pytest


@pytest.fixture
def disk(monkeypatch):
    class Disk:
        is_full = False

    def fsync(_):
        if Disk.is_full:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    return Disk
