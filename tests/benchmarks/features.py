"""Times each feature through each interface, on any music: `python -m benchmarks.features FILE…`"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from PyQt6.QtWidgets import QApplication

from hairpin.bridge.launch import PrivateBridge, hairpin_command
from hairpin.bridge.service.client import DocumentClient
from hairpin.bridge.service.panels import Hello
from hairpin.bridge.service.passes.recording import channel_track
from hairpin.bridge.service.requests import Requests
from hairpin.gui.panel import Panel
from hairpin.gui.theme import apply_theme
from hairpin.model.files.reading import read_song
from hairpin.model.music.notes import notes_from
from hairpin.model.music.piece import Piece, no_rows
from hairpin.model.music.selection import Selection
from hairpin.model.tables import markdown
from support.cues import write_cue
from support.material import performer
from support.reaper import item
from support.reaper_stand_in.session import TICKS_A_BEAT, Control, Project, Track

from . import reaper, view
from .teaching import RIDE, store_pass

FEATURES = "Opening", "A mood", "A revision", "Following a ride", "Imitation", "Commit or export"
OPENING, MOOD, REVISION, RIDDEN, IMITATION, EXPORT = FEATURES
RUNS = 5


class Music:
    """A file's notes at 120 bpm: as they are, with two bars cut, and with one part ridden."""

    def __init__(self, path):
        piece = read_song(path).piece
        tracks = [replace(x, events=no_rows()) for x in piece.tracks if len(x.notes)]
        self.plain = Piece(tuple(tracks))
        curves = performer().perform(self.plain).tracks
        tracks.sort(key=lambda x: (not curves[x.id].lanes, -len(x.notes)))
        self.plain = replace(self.plain, tracks=tuple(tracks))
        self.revised = replace(self.plain, tracks=tuple(map(self._cut, tracks)))
        first, *others = self.revised.tracks
        self.ride = np.add(RIDE, (first.notes[0, 0], 0, 0, 0))
        self.ride = self.ride[self.ride[:, 0] < first.end_beats]
        self.ridden = replace(self.plain, tracks=(replace(first, events=self.ride), *others))
        self.span = tuple(self.ride[[0, -1], 0].tolist())

    def _cut(self, track):
        at, starts = self.plain.end_beats // 2, track.notes[:, 0]
        notes = track.notes - np.outer(starts >= at + 8, (8, 0, 0, 0))
        return replace(
            track, notes=notes[(starts < at) | (starts >= at + 8) | (starts == starts[0])]
        )


def seconds(*steps):
    began_s = time.perf_counter()
    for step in steps:
        step()
    return time.perf_counter() - began_s


def until(has_happened):
    def wait():
        give_up_s = time.monotonic() + 120
        while not has_happened():
            assert time.monotonic() < give_up_s
            QApplication.processEvents()
            time.sleep(0.001)
        QApplication.processEvents()

    return wait


def command(music, folder):
    """Run it after `score_view`, whose steering the revision follows."""

    def render(piece, *flags):
        path = write_cue(folder / "cue.mid", piece)
        words = hairpin_command("render", str(path), "-o", str(folder / "out.mid"), *flags)
        return seconds(lambda: subprocess.run(words, check=True, capture_output=True))

    yield OPENING, render(music.plain)
    yield MOOD, render(music.plain, "--mood", "sad")
    yield REVISION, render(music.plain, "--steered")
    yield RIDDEN, render(music.ridden)
    yield IMITATION, render(music.ridden, "--fill", "--imitate")


def score_view(music, folder):
    with PrivateBridge("--no-midi") as bridge:
        panel, path = Panel(bridge.port), write_cue(folder / "cue.mid", music.plain)
        scores = panel.scores
        is_open = until(lambda: scores.of_file and scores.of_file.shown.is_current)
        yield OPENING, seconds(lambda: scores.open_file(path), is_open)
        window = scores.of_file

        def redrawn(act):
            before = window.shown.performance
            return seconds(
                act,
                until(lambda: window.shown.is_current and window.shown.performance is not before),
            )

        yield MOOD, redrawn(lambda: window.controls.changed.emit({"mood": "sad"}))
        window.editor.select(Selection((), (music.plain.end_beats - 16, music.plain.end_beats)))
        redrawn(window.action_bar.buttons["pp"].click)
        for feature, piece in ((REVISION, music.revised), (RIDDEN, music.ridden)):
            write_cue(folder / "new.mid", piece).replace(path)
            yield feature, redrawn(lambda: None)
        window.editor.select(Selection(tuple(window.editor.piece_layout.ids[:1]), music.span))
        yield IMITATION, redrawn(window.action_bar.buttons["Play the rest like this"].click)
        yield EXPORT, seconds(lambda: window._export_midi(False)[1].result())
        panel.close()


def _store_cues(music):
    """As if the music had been played live, on as many channels as it has tracks."""
    for name, piece in (("plain", music.plain), ("ridden", music.ridden)):
        tracks = [channel_track(n + 1, x.notes, x.events) for n, x in enumerate(piece.tracks)]
        store_pass(name, tracks, piece.end_beats, in_song=True, port_pairs=len(tracks) // 16 + 1)


def panel(music, _):
    """Each is timed until the commit of all channels is ready."""
    _store_cues(music)
    with PrivateBridge("--no-midi") as bridge:
        window = Panel(bridge.port)
        until(lambda: window.client.state)()

        def commit():
            window.client.ask(Requests.committed, None, True).result()

        def opened(name):
            window.client.ask(Requests.open_cue, name).result()
            until(lambda: window.client.view.title == name)()

        yield OPENING, seconds(lambda: opened("plain"), commit)
        yield MOOD, seconds(lambda: window.client.change({"mood": "sad"}, None), commit)
        yield EXPORT, seconds(commit)
        yield RIDDEN, seconds(lambda: opened("ridden"), commit)
        yield IMITATION, seconds(lambda: window.client.change({"imitate": 1}, None), commit)
        window.close()


def osc(music, _):
    """Each is timed until `/pass` has answered for one channel."""
    _store_cues(music)
    with PrivateBridge("--no-midi") as bridge:

        def answered(*message):
            def ask():
                for each in filter(None, (message, ("/pass", 2))):
                    bridge.client.send(*each)
                while "/pass/done" not in (addresses := dict(bridge.client.receive(60))):
                    assert "/error" not in addresses, addresses

            return seconds(ask)

        yield OPENING, answered("/cue", "plain")
        yield MOOD, answered("/mood", "sad")
        yield EXPORT, answered()
        yield RIDDEN, answered("/cue", "ridden")
        yield IMITATION, answered("/imitate", 1)


def in_reaper(music, folder):
    """Each is timed until the last take that changes is written."""

    def items(piece):
        return [item(notes_from(x.notes_s(piece.tempo).tolist())) for x in piece.tracks]

    takes = items(music.plain)
    project = Project([Track(x.name, [y]) for x, y in zip(music.plain.tracks, takes, strict=True)])

    def revise():
        for take, new in zip(takes, items(music.revised), strict=True):
            with project.edit(take.source):
                take.source.notes = new.source.notes
            take.source.packed()  # REAPER has this at hand

    def ride():
        ride = [Control(int(at * TICKS_A_BEAT), 0, 1, int(x)) for at, *_, x in music.ride]
        with project.edit(source := takes[0].source):
            others = (x for x in source.controls if not ride[0].tick <= x.tick <= ride[-1].tick)
            source.controls = sorted((*others, *ride))

    with PrivateBridge("--no-midi") as bridge:
        host = reaper.installed(folder, bridge.port, project)
        window = DocumentClient(bridge.port, Hello())
        for feature, act in (
            (OPENING, lambda: host.run("Keep curves drawn")),
            (MOOD, lambda: window.change({"mood": "sad"}, None)),
            (REVISION, revise),
            (RIDDEN, ride),
            (IMITATION, lambda: window.change({"imitate": 1, "fill": 1}, None)),
        ):
            act()
            yield feature, reaper.seconds_to_draw(host)
        host.stop()
        window.close()


INTERFACES = {
    "Score view": score_view,
    "Command": command,
    "Panel": panel,
    "OSC": osc,
    "REAPER": in_reaper,
}


def main():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    apply_theme(app := QApplication(["Hairpin"]))
    for path in map(Path, sys.argv[1:]):
        music, found = Music(path), defaultdict(list)
        for _ in range(RUNS):
            with tempfile.TemporaryDirectory() as folder:
                os.environ["HAIRPIN_HOME"] = folder
                for name, interface in INTERFACES.items():
                    for feature, took_s in interface(music, Path(folder)):
                        found[feature, name].append(took_s)
        cells = defaultdict(str, {key: f"{np.median(x):.2f}" for key, x in found.items()})
        tracks = music.plain.tracks
        size = (
            f"{sum(len(x.notes) for x in tracks)} notes, {music.plain.end_beats / 120:.1f} minutes"
        )
        print(f"\n{path.name}: {len(tracks)} tracks, {size}; median seconds\n")
        rows = [[feature, *(cells[feature, name] for name in INTERFACES)] for feature in FEATURES]
        print(markdown([["", *INTERFACES], *rows]), flush=True)
        with tempfile.TemporaryDirectory() as folder:
            os.environ["HAIRPIN_HOME"] = folder
            print(*(f"{x.measure}: {x.result}" for x in view.viewing(path)), sep="\n")
    app.quit()


if __name__ == "__main__":
    main()
