"""Finds the cue with which a REAPER project was drawn."""

from dataclasses import replace

from ....model.errors import UserError
from ....model.runtime.catalog import find_model
from ..cues.cue import Cue
from ..cues.store import CueStore
from .project import Project


def find_project_cue(project: Project) -> tuple[Cue | None, str]:
    """Return as much of a project's cue as can be found, and a text on what is missing.

    The text is "" if nothing is, or if Hairpin has never drawn in the project.
    """
    cue, problem = project.cue, project.problem
    if not cue and not problem and project.was_drawn:
        cue, problem = _stored_by_path(project)
    try:
        find_model(cue.model if cue else None)
    except UserError:
        assert cue
        problem = f"its model, {cue.model!r}, is not on this computer"
        cue = replace(cue, model="default")
    return cue, problem * project.was_drawn


def _stored_by_path(project: Project) -> tuple[Cue | None, str]:
    """Look in Hairpin's own folder, where 0.2 stored it, for a project's cue and any problem.

    The project's earlier path is tried before its current one.
    """
    for name in filter(None, (project.was, project.name)):
        stored = CueStore().read_project(name)
        tracks = stored.cue.piece.tracks if stored and stored.cue.piece else ()
        if stored and any(track.id.partition("/")[0] in project.tracks for track in tracks):
            skipped = stored.skipped
            return stored.cue, f"its steering lacks {skipped[0]}" if skipped else ""
    return None, "its steering is not in it, nor in Hairpin's folder on this computer"
