"""Answers the REAPER scripts that ask once and wait: to route, draw or set velocities."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ....model.curves.performance import Cause, Performance
from ....model.errors import UserError
from ....model.music.direction import Direction
from ....model.music.notes import VELOCITY
from ....model.music.piece import Piece
from ....model.music.strip import NAME_CHARACTERS, Strip
from ....model.revision import points
from ....model.revision.music import PROJECT
from ....model.revision.points import Keys
from ...client import Client
from ...common.clock.lookahead import Lookahead
from ...common.midi.messages import port_and_nibble
from ...common.midi.ports import IN_NAME, OUT_NAME, virtual_name
from ..cues.cue import Cue
from ..cues.store import CueStore
from . import writes
from .mailbox import DAMAGED, Cells, Row, text
from .opening import find_project_cue
from .patches import Patch, Patcher, TakeOutlines, patch_for
from .project import HostTrack, Project
from .project_cue import packed

Perform = Callable[[Piece, Direction], Performance]


def route(client: Client, request: list[Cells]) -> Iterator[Row]:
    """Send the bridge the tempo and track names. Yield the look-ahead, then each track's ports."""
    try:
        (_, bpm, numerator, denominator), *rows = request
        tempo, meter = float(bpm), (int(float(numerator)), int(float(denominator)))
        tracks = [
            (range(int(first), int(first) + int(n)), text(name)) for _, first, n, name in rows
        ]
        needed = max(channels[-1] for channels, _ in tracks)
    except (ValueError, IndexError, OverflowError):
        raise UserError(DAMAGED) from None
    if not (state := client.whole_state().get(0)):
        raise UserError("the bridge is not running; start 'hairpin', then run this again")
    if needed > state["channels"]:
        raise UserError(
            f"these tracks need {needed} channels, and the bridge has {state['channels']};"
            " choose more under In > Channels. A track with notes on several channels takes 16"
        )
    client.send("/tempo", tempo)
    client.send("/meter", *meter)
    yield "offset", Lookahead.parse(state["lookahead"]).seconds(tempo, meter)
    inputs, outputs = state["midi-in"].splitlines(), state["midi-out"].splitlines()
    for channels, name in tracks:
        for channel in channels:
            client.send("/name", name[:NAME_CHARACTERS], channel)
        pair, _ = port_and_nibble(channels[0])
        yield "ports", _port(inputs, IN_NAME, pair), _port(outputs, OUT_NAME, pair)


def _port(chosen: list[str], base: str, pair: int) -> str:
    """Return a port pair's port name: the one that the user chose, or else the virtual one's."""
    return chosen[min(pair, len(chosen) - 1)] if chosen else virtual_name(base, pair)


def _with_selection(request: list[Cells]) -> tuple[Project, list[HostTrack]]:
    """Read a whole project. Also return the tracks that have a selected item."""
    project = Project()
    project.read(request)
    chosen = [t for t in project.tracks.values() if any(take.is_selected for take in t.takes)]
    if not any(len(take.source.notes) for t in chosen for take in t.takes if take.is_selected):
        raise UserError("the selected items hold no notes; select others")
    return project, chosen


def write_velocities(
    client: Client, request: list[Cells], load: Callable[[str], Perform]
) -> Iterator[Row]:
    """Yield the rows that keep the played velocities, and give the selected items Shorts'."""
    project, chosen = _with_selection(request)
    direction, model = _choices(client, project)
    if not any(direction.strip(p.id).settings.shorts for t in chosen for p in t.parts.values()):
        raise UserError(
            "Shorts is off for these tracks; run Keep curves drawn, and turn it on under More"
            " in the score view"
        )
    new = _new_velocities(project, load(model)(project.piece, direction))
    if not new:
        raise UserError("the selected items have Hairpin's velocities already, or are locked")
    for track in (x for x in project.tracks.values() if any(t.source_id in new for t in x.takes)):
        notes = track.sounding_notes()
        rows, channels, takes = notes[:, [0, 3, 4, 4]], notes[:, 2], notes[:, 5]
        for channel, part in track.parts.items():
            rows[channels == channel, 2] = part.notes[:, VELOCITY]
        for index, take in ((i, x) for i, x in enumerate(track.takes) if x.source_id in new):
            is_own = takes == index
            rows[is_own, 3] = new[take.source_id][notes[is_own, 6].astype(int)]
            yield (
                "take",
                take.id,
                writes.packed(rows[is_own & (channels == n)] for n in track.parts),
            )
        each_channel = (rows[channels == n] for n in track.parts)
        yield "track", track.id, writes.packed(each_channel, track.writes)
    yield from _velocity_rows(project, new)


def restore_velocities(request: list[Cells]) -> Iterator[Row]:
    """Yield the rows that give the selected items the velocities that were played."""
    project, _ = _with_selection(request)
    if not (new := _new_velocities(project, Performance())):
        raise UserError("the selected items have no velocities of Hairpin's, or are locked")
    return _velocity_rows(project, new)


def _new_velocities(project: Project, performance: Performance) -> dict[object, Keys]:
    """Return, by selected source that would change, the performance's or else played velocities.

    A note that is looped or pooled gets the velocity of the first time that it sounds.
    """
    wanted = defaultdict[object, list[list[float]]](list)  # by source: beats, note and velocity
    for track in project.tracks.values():
        notes = track.sounding_notes()
        for channel, part in track.parts.items():
            made = performance.of(part.id).velocities
            notes[notes[:, 2] == channel, 4] = part.notes[:, VELOCITY] if made is None else made
        for index, take in enumerate(track.takes):
            wanted[take.source_id] += notes[notes[:, 5] == index][:, [0, 6, 4]].tolist()
    new = {}
    for key, pool in project.pools.items():
        takes = [take for _, take in pool]
        if any(x.is_selected for x in takes) and not any(x.is_locked for x in takes):
            velocities = takes[0].source.notes[:, 4].copy()
            for _, row, velocity in sorted(wanted[key], reverse=True):
                velocities[int(row)] = velocity
            if (velocities != takes[0].source.notes[:, 4]).any():
                new[key] = velocities
    return new


def _velocity_rows(project: Project, new: dict[object, Keys]) -> Iterator[Row]:
    """Yield a row for each take of those sources. Copies that only look pooled need their own."""
    for key, velocities in new.items():
        for _, take in project.pools[key]:
            yield "velocities", take.id, bytes(velocities.tolist())


def draw(client: Client, request: list[Cells], load: Callable[[str], Perform]) -> Iterator[Row]:
    """Yield the rows that draw curves in the selected items, keeping the user's points.

    If replacing those points would differ, an "or" row follows, and then the patches that do so.
    """
    project, chosen = _with_selection(request)
    piece = project.piece
    direction, model = _choices(client, project)
    if not project.cue:  # so that the project can be kept drawn later, on any computer
        yield "cue", packed(Cue.of(piece, direction, model))
    perform = load(model)
    keeping = perform(piece, direction)

    overruled = []
    for track in chosen:
        reasons = {r: p for p in track.parts.values() for r in keeping.tracks[p.id].reasons}
        has_lanes = any(keeping.tracks[part.id].lanes for part in track.parts.values())
        if track.parts and not has_lanes and all(r.cause is not Cause.OWN_CURVE for r in reasons):
            yield "remark", f"{track.name or 'A track'} is left alone: {next(iter(reasons))}."
        for part in track.parts.values():
            causes = {reason.cause for reason in keeping.tracks[part.id].reasons}
            overruled += [part.id] if Cause.OWN_CURVE in causes else []
    yield from (patch.row() for patch in _patches(project, keeping, set()))

    # Single values that set a level stay. Hairpin's curve takes the place of all else.
    settings = {p.id: direction.strip(p.id).settings for t in chosen for p in t.parts.values()}
    whole = {key for key, each in settings.items() if each.guide or each.replace} | set(overruled)
    unfixed = tuple(replace(t, fixes=()) if t.id in settings else t for t in piece.tracks)
    replacing = perform(
        replace(piece, tracks=unfixed), direction.changed({"replace": 1}, overruled)
    )
    patches = list(_patches(project, replacing, whole, replaces_fixes=True))
    owners = {take: owner for track in chosen for take, owner in track.owners.items()}
    if any(points.among(patch.lost, owners[patch.takes[0]].theirs).any() for patch in patches):
        yield ("or",)
        yield from (patch.row() for patch in patches)


def _patches(
    project: Project, performance: Performance, whole: set[str], replaces_fixes: bool = False
) -> Iterator[Patch]:
    """Yield patches for the selected takes. Parts in `whole` lose all points on driven lanes."""
    patcher = Patcher()
    for pool in project.pools.values():
        copies = [
            TakeOutlines(track, take, patcher.outlines(track, project.piece.tempo, performance))
            for track, take in pool
            if take.is_selected and not take.is_locked
        ]
        if copies and copies[0].outlines:
            track, take, outlines = copies[0]
            owner = track.owners[take]
            lanes, ticks = points.lanes(owner.theirs), points.ticks(owner.theirs)
            given_up = (
                np.isin(lanes // 128, _channels(track, whole)) | owner.is_fix & replaces_fixes
            )
            given_up &= np.isin(lanes, [*outlines])
            given_up &= np.any([window.holds(ticks) for window in take.windows], axis=0)
            if patch := patch_for(copies, owner.without(given_up)):
                yield patch


def _channels(track: HostTrack, part_ids: set[str]) -> list[int]:
    """Return the MIDI channels of the track's parts that are in `part_ids`."""
    return [channel for channel, part in track.parts.items() if part.id in part_ids]


def _choices(client: Client, project: Project) -> tuple[Direction, str]:
    """Return the direction and model to draw with: the project's own, or else the channels'."""
    piece, (own, problem) = project.piece, find_project_cue(project)
    if problem and (own or project.problem):
        raise UserError(
            f"nothing was changed, because {problem}; run Keep curves drawn to start afresh"
        )
    if own:
        return own.direction_for(piece, source=PROJECT), own.model
    store, state = CueStore(), client.whole_state()
    name = state[0]["cue"] if state else store.last_name()
    cue = store.read(name) if name in store.names() else Cue()
    if state:
        strips = {str(n): Strip().changed(values) for n, values in state.items() if n}
        defaults = replace(strips[str(max(state))], name="")
        cue = Cue(Direction(defaults, {**cue.settings.strips, **strips}), model=state[0]["model"])
    routed = {
        part.id: track.bridge_channel + channel * (len(track.parts) > 1)
        for track in project.tracks.values()
        for channel, part in track.parts.items()
        if track.bridge_channel
    }
    return cue.direction_for(piece, routed, with_steering=False), cue.model
