"""Finds what a REAPER project was drawn with."""

from dataclasses import replace

from ...model.errors import UserError
from ...model.runtime.catalog import find_model
from ..cues.cue import Cue
from ..cues.store import CueStore
from .project import Project


def own_cue(project: Project) -> tuple[Cue | None, str]:
    """Return as much of its cue as can be had, and what is missing of it, if anything is.

    Nothing is missing in a project that Hairpin has not drawn in.
    """
    cue, problem = project.cue, project.problem
    if not cue and not problem and project.was_drawn:
        cue, problem = _stored_by_path(project)
    try:
        find_model(cue.model if cue else None)
    except UserError:
        assert cue
        cue, problem = (
            replace(cue, model="default"),
            f"its model, {cue.model!r}, is not on this computer",
        )
    return cue, problem * project.was_drawn


def _stored_by_path(project: Project) -> tuple[Cue | None, str]:
    """Hairpin 0.2 kept a project's cue in its own folder. The path that the project knows comes first."""
    for name in filter(None, (project.was, project.name)):
        reading = CueStore().read_project(name)
        tracks = reading.cue.piece.tracks if reading and reading.cue.piece else ()
        if reading and any(track.id.partition("/")[0] in project.tracks for track in tracks):
            return (
                reading.cue,
                f"its steering lacks {reading.passed_over[0]}" if reading.passed_over else "",
            )
    return None, "its steering is not in it, nor in Hairpin's folder on this computer"
