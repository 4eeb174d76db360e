"""`hairpin render` adds curves to MIDI files and scores."""

import argparse
import atexit
import gc
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..bridge.service.cues.cue import Cue
from ..model.atomic import write_atomically
from ..model.curves.hear.hearing import hear
from ..model.curves.performer import Performer
from ..model.curves.realise.shorts import lost_velocities
from ..model.errors import UserError
from ..model.files import exports, returned, smf
from ..model.files.reading import MUSIC_SUFFIXES, is_score, read_song
from ..model.files.song import Song, files_in
from ..model.files.writing import Excerpt, song_with_curves
from ..model.music.direction import Direction
from ..model.revision.music import FILE
from ..model.runtime.catalog import find_model
from ..model.runtime.devices import chosen_performer
from .flags import add_cue, add_model, add_settings, given_settings, settings_from, warn
from .render_report import report

# What only a flag needs is imported where it is used, so that the command starts sooner.
_IMAGE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_AUDIO_SUFFIXES = (".wav", ".flac", ".aiff")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="IN", help="MIDI files, scores or folders"
    )
    parser.add_argument(
        "-o", "--output", required=True, metavar="OUT", help="a file, or a folder for several"
    )
    parser.add_argument(
        "--track",
        action="append",
        metavar="NUMBER_OR_NAME",
        help="shape this track, whatever it is, and only the tracks so named (repeatable)",
    )
    parser.add_argument("--curve-only", action="store_true", help="write the controller alone")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the notes and curves")
    parser.add_argument(
        "--audio", type=Path, metavar="FILE", help="render sound, with and without the curves"
    )
    parser.add_argument("--soundfont", type=Path, metavar="FILE", help="the sounds for --audio")
    add_model(parser)
    add_cue(parser, "take each track's settings, and the model, from this cue")
    parser.add_argument(
        "--steered", action="store_true", help="use what was steered on that music in the panel"
    )
    add_settings(parser)


def run(args: argparse.Namespace) -> int:
    """Render each input file. Return 1 if any of them failed, and otherwise 0."""
    gc.set_threshold(100_000)  # a large file is a million events, which need no collecting
    atexit.register(gc.freeze)  # nor does anything as the process ends
    settings_from(args)
    cue = Cue()
    if args.cue:
        from ..bridge.service.cues.store import CueStore

        cue = CueStore(warn).read(args.cue)
    find_model(args.model or cue.model)
    jobs = _jobs(args)
    performer = cache(lambda model: chosen_performer(find_model(model), args.device, warn))
    failures = 0
    for source, target in jobs:
        try:
            _render(args, cue, performer, source, target)
        except UserError as error:  # one bad file does not hold up the rest
            warn(str(error))
            failures += 1
    return int(failures > 0)


def _jobs(args: argparse.Namespace) -> list[tuple[Path, Path]]:
    """Return (input, output) paths for every file, all checked before anything is written."""
    output, named = Path(args.output), {}
    for given in args.inputs:
        if not given.exists():
            raise UserError(f"{given} does not exist; check the path")
        for path in files_in(given, MUSIC_SUFFIXES) if given.is_dir() else [given]:
            # An output folder inside the input holds the results of an earlier run.
            if not _is_inside(output, given) or not _is_inside(path, output):
                named[path] = path.relative_to(given) if given.is_dir() else Path(path.name)
    if not named:
        raise UserError(f"no MIDI files or scores in {args.inputs[0]}; export some as .mid")
    # A score beside a MIDI file of the same name keeps its extension, so their outputs differ.
    for path, name in list(named.items()):
        midi = name.with_suffix(".mid")
        if is_score(path):
            named[path] = Path(f"{name}.mid") if midi in named.values() else midi
    several = len(args.inputs) > 1 or args.inputs[0].is_dir()
    to_folder = several or output.is_dir() or args.output.endswith(("/", "\\"))
    jobs = [(path, output / name if to_folder else output) for path, name in named.items()]
    targets = [target for _, target in jobs]
    if is_score(output) and not to_folder:
        raise UserError(f"the output is MIDI, so {output} would mislead; end it in .mid")
    for flag, path, suffixes in (
        ("--plot", args.plot, _IMAGE_SUFFIXES),
        ("--audio", args.audio, _AUDIO_SUFFIXES),
    ):
        if path and len(jobs) > 1:
            raise UserError(f"{flag} takes one input file; render that file by itself")
        if path and path.suffix.lower() not in suffixes:
            raise UserError(f"{flag} cannot write {path}; end it in one of {', '.join(suffixes)}")
        targets += [path] if path else []
    if args.audio:
        from ..model.files.audition import flat_audio_path
        from ..model.files.synth import find_font

        find_font(args.soundfont)
        targets.append(flat_audio_path(args.audio))
    _refuse_clashes(list(named), targets)
    return jobs


def _is_inside(path: Path, folder: Path) -> bool:
    return folder.resolve() in path.resolve().parents


def _refuse_clashes(inputs: list[Path], targets: list[Path]) -> None:
    """Raise a UserError if a target is one of the inputs, or two targets are the same file."""
    identities = {(found.st_dev, found.st_ino) for found in map(Path.stat, inputs)}
    seen = set()
    for target in targets:
        if target.exists() and (target.stat().st_dev, target.stat().st_ino) in identities:
            raise UserError(f"{target} is an input, which is never overwritten; choose another")
        if (name := str(target.resolve()).casefold()) in seen:
            raise UserError(f"two outputs would both be {target}; rename one, or render it apart")
        seen.add(name)


def _steered_cue(source: Path, song: Song) -> Cue | None:
    """Return the cue in which that music was steered: the file's own, or else a similar one."""
    from ..bridge.service.cues.finding import as_now_read, find_similar_cue, is_version_of
    from ..bridge.service.cues.store import CueStore

    own = (store := CueStore(warn)).read_file(source)
    own = own and as_now_read(own, source, song.piece)
    if own and own.steered_at and is_version_of(own, song.piece):
        return own
    if steered := find_similar_cue(store, song.piece):
        warn(f"{source} takes the steering of {steered.name!r}")
    else:
        warn(f"nothing was steered on {source} in the score view")
    return steered


def _render(
    args: argparse.Namespace,
    cue: Cue,
    performer: Callable[[str], Performer],
    source: Path,
    target: Path,
) -> None:
    """Write `source` with curves to `target`, print a report, and make any plot or audio."""
    song = read_song(source)
    song.piece = returned.without_our_curves(song.piece, keeps_curves=not args.steered)
    if args.steered:
        cue = _steered_cue(source, song) or cue
    direction, model = _direction(args, cue, song), args.model or cue.model
    # Reuse the curves that the user saw in the score view, unless something has changed.
    has_same_music = cue.piece and cue.piece.digest == song.piece.digest
    is_same = has_same_music and (cue.direction, cue.model) == (direction, model)
    performance = next(iter(cue.curves.values()), None) if is_same else None
    performance = performance or performer(model).perform(song.piece, direction)
    shorts = [x.id for x in song.piece.tracks if direction.strip(x.id).settings.shorts]
    excerpt = Excerpt(with_notes=not args.curve_only)
    written = song_with_curves(song, performance, excerpt, keeps_shorts=shorts)
    write_atomically(target, smf.to_bytes(written))
    if args.curve_only and (words := lost_velocities(song.piece, performance)):
        warn(words)
    exports.record_export(song.piece, performance, excerpt, warn)

    is_drawn = any(curves.lanes for curves in performance.tracks.values())
    print(f"{source} -> {target}" + ("" if is_drawn else ": no curve was added"), flush=True)
    for line in report(song, direction, performance, lists_bypassed=not args.track):
        print(f"  {line}")
    for warning in performance.warnings:
        warn(f"{source}: {warning}")
    if (args.plot or args.audio) and not is_drawn:
        raise UserError(f"{source} got no curve to plot or hear; try --track or --replace")
    if args.plot:
        from .plot import plot_piece

        plot_piece(args.plot, song.piece, performance)
    if args.audio:
        from ..model.files.audition import write_audio
        from ..model.files.synth import find_font

        write_audio(args.audio, song.piece, performance, find_font(args.soundfont))


def _direction(args: argparse.Namespace, cue: Cue, song: Song) -> Direction:
    """Return the cue's direction for this song, with the settings flags and --track applied."""
    values, piece = given_settings(args), song.piece
    picked = _picked_track_ids(song, args.track) if args.track else None
    # --instrument applies only to sustained tracks, or it would give a piano a curve.
    if "instrument" in values and picked is None:
        sustained = [
            x.id for x in piece.tracks if hear(x, piece.tempo, "auto", False)[0].kind == "sustained"
        ]
    else:
        sustained = picked or []
    instrument = {"instrument": values.pop("instrument")} if "instrument" in values else {}
    direction = cue.direction_for(piece)
    if args.steered:
        from ..bridge.service.cues.by_name import new_tracks, with_saved_settings

        known = cue.annotations.versions.with_gone_tracks
        direction = with_saved_settings(direction, new_tracks(known, piece, FILE), warn)
    direction = direction.changed(values)
    direction = direction.changed(instrument, sustained if instrument else [])
    if picked is None:
        return direction
    strips = {
        key: replace(direction.strip(key), bypass=key not in picked, is_forced=key in picked)
        for key in song.sources
    }
    return replace(direction, strips=strips)


def _picked_track_ids(song: Song, wanted: list[str]) -> list[str]:
    """Return the ids of the tracks that the --track values name. Raise if one matches nothing."""
    picked = []
    for value in wanted:
        for name in [value] if _matching_track_ids(song, value) else value.split(","):
            if not (found := _matching_track_ids(song, name)):
                labels = "; ".join(source.label for source in list(song.sources.values())[:24])
                raise UserError(f"{song.name} has no track {name!r} with notes; it has {labels}")
            picked += found
    return picked


def _matching_track_ids(song: Song, number_or_name: str) -> list[str]:
    """Return the ids of the tracks with that number (from 1) or name, ignoring case."""
    key = " ".join(number_or_name.split()).casefold()
    return [
        track_id
        for track_id, source in song.sources.items()
        if any(key in (str(x.track + 1), x.name.casefold()) for x in source.playing)
    ]
