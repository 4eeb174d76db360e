"""Names the source of a file's music."""

from ...model.revision.music import FILE

__all__ = ["FILE"]
