"""64 channels loop a cue through JACK, with edits, while the other processes are killed in turn.

Run it by hand: `python tests/soak.py [MINUTES] [SECONDS A LAP]`. It prints what it sees, and fails
on a lost or stuck note, on memory that grows, or on a saved cue that is not the last whole lap.
Last, all processes at once get SIGTERM, SIGHUP and SIGKILL, each while new notes are played.
After a failure, the bridge's folder is left to be looked at.
"""

import contextlib
import gc
import itertools
import math
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil

from hairpin.bridge.common.midi import messages as midi
from hairpin.bridge.common.midi.ports import IN_NAME, OUT_NAME, virtual_name
from hairpin.bridge.launch import hairpin_command
from hairpin.bridge.service.cues.store import CueStore
from hairpin.bridge.service.passes.song import song_of
from support.jack import Jack
from support.live_bridge import LiveBridge, eventually
from support.material import melody, note_messages
from support.rig import still_sounding

PORTS, CHANNELS = 4, 64
VICTIMS = ("the model process", "the service", "the panel", "the JACK server")
KILLED_AT = 5 / 6  # of a lap. One in which JACK is killed ends there.
GROWTH = 1.1  # of a process's memory, from the second quarter of the laps to the last
KILL_LOSES_S = 3.0


class Music:
    """A line for each channel at 120 bpm, with a pedal and an articulation controller."""

    def __init__(self, lap_s):
        self.lap_s, self._draw = lap_s, random.Random(0)
        lines = (melody(n, round(2 * lap_s), rests=0.1) for n in range(CHANNELS))
        self.lines = [[note for note in line if note.end_s < lap_s - 0.05] for line in lines]

    def edited_lap(self):
        """The lines as they now are, and their events."""
        self._edit()
        return [list(line) for line in self.lines], self._events()

    def _edit(self):
        for line in self._draw.sample(self.lines, 4):
            at = self._draw.randrange(len(line))
            line[at] = line[at]._replace(pitch=self._draw.randrange(57, 85))

    def _events(self):
        """(time, port, bytes), clock included."""
        events = [(tick / 48, 0, b"\xf8") for tick in range(round(48 * self.lap_s))]
        for index, line in enumerate(self.lines):
            port, low = divmod(index, 16)
            controls = [(1.1, 58, index + 1), (2.1, 64, 127), (3.1, 64, 0)]
            events += [(at_s, port, bytes((0xB0 | low, *data))) for at_s, *data in controls]
            events += [(at_s, port, data) for at_s, data in note_messages(line, index + 1)]
        return sorted(events, key=lambda event: round(event[0], 6))


def is_ours_to_check(data):
    return data[0] < 0xA0 or (data[0] & 0xF0 == 0xB0 and data[1] in (58, 64))


class Stage:
    def __init__(self, stack):
        self.jack = Jack()
        self.jack.start()
        stack.callback(self.jack.stop)
        self.start()
        stack.callback(self.stop)
        self.notes = self.values = 0

    def start(self):
        lanes = "--expression", "11", "--vibrato", "21"
        self.bridge = LiveBridge("--cue", "soak", "--ports", str(PORTS), *lanes, midi=True)
        self.panel = self.open_panel()
        self.connect()

    def stop(self):
        self.panel.kill()
        self.panel.wait()
        self.bridge.close()

    def open_panel(self):
        command = hairpin_command("--osc-port", str(self.bridge.osc_port))
        return subprocess.Popen(command, env=os.environ | {"QT_QPA_PLATFORM": "offscreen"})

    def connect(self):
        names = (
            [virtual_name(base, port) for base in (IN_NAME, OUT_NAME)] for port in range(PORTS)
        )
        self.players = [self.jack.player(*pair) for pair in names]
        self.awaited = [deque() for _ in self.players]  # sent, and not yet back

    def listen(self):
        for player, awaited in zip(self.players, self.awaited, strict=True):
            for _, data in player.listen():
                if is_ours_to_check(data):
                    assert awaited and awaited.popleft() == data, f"{data.hex()} is out of turn"
                    self.notes += midi.starts_note(data)
                else:
                    self.values += 1
            player.heard.clear()

    def listen_until(self, until_s):
        while (left_s := until_s - time.perf_counter()) > 0:
            self.listen()
            time.sleep(min(left_s, 0.001))

    def play(self, events, began_s):
        for time_s, port, data in events:
            self.listen_until(began_s + time_s)
            self.players[port].send(*data)
            if is_ours_to_check(data):
                self.awaited[port].append(data)

    def settle(self):
        """All that was sent has come back, and so nothing sticks."""
        until_s = time.monotonic() + 10
        while any(self.awaited) and time.monotonic() < until_s:
            self.listen()
            time.sleep(0.005)
        assert not any(self.awaited), f"{sum(map(len, self.awaited))} messages were lost"

    def kill_model(self):
        self.bridge.model_processes()[0].kill()

    def kill_service(self):
        self.bridge.services()[0].kill()

    def kill_panel(self):
        assert self.panel.poll() is None, "the panel ended by itself"
        self.panel.kill()
        self.panel.wait()
        self.panel = self.open_panel()

    def kill_jack(self, played):
        """The bridge lets go of the notes that sounded, so a panic finds nothing to release."""
        self.settle()
        reopened = self.bridge.log.count("open again")
        self.jack.stop(kill=True)
        eventually(lambda: self.bridge.log.count("JACK server has gone") > reopened)
        self.jack.start()
        eventually(lambda: self.bridge.log.count("open again") > reopened)
        self.connect()
        self.bridge.clear()
        self.bridge.send("/subscribe", self.bridge.port)
        self.bridge.send("/panic")
        self.bridge.listen(0.5)
        assert played and not self.bridge.all("/note"), "notes outlived the JACK server"
        for player in self.players:
            player.listen().clear()

    def signal_all(self, number):
        """As at a logout, or with SIGKILL a crash."""
        bridge = psutil.Process(self.bridge.process.pid)
        family = [*bridge.children(recursive=True), bridge, psutil.Process(self.panel.pid)]
        for process in family:
            process.send_signal(number)
        assert not psutil.wait_procs(family[:-1], 150)[1], "a process has outlived the signal"

    def megabytes(self):
        helpers = *self.bridge.model_processes(), *self.bridge.services()
        family = [psutil.Process(self.bridge.process.pid), *helpers]
        return [round(each.memory_info().rss / 1e6) for each in family]


def soak(stage, laps, lap_s, checker):
    """Something is killed late in each lap but the last two, so the cue ends whole.

    Returns each lap's megabytes, and how far off any note of a saved cue lay.
    """
    victims, sizes, checks, saved_lines = itertools.cycle(VICTIMS), [], [], None
    stage.players[0].send(midi.START)
    began_s = time.perf_counter()
    for lap, (lines, events) in enumerate(laps):
        victim, values = next(victims) if lap < len(laps) - 2 else None, stage.values
        cut = round(KILLED_AT * len(events))
        stage.players[0].send(midi.POSITION, 0, 0)
        stage.play(events[: cut // 2], began_s)
        checks += [checker.submit(check_cue, saved_lines)] if saved_lines else []
        stage.play(events[cut // 2 : cut], began_s)
        sizes.append(stage.megabytes())
        if victim == "the JACK server":
            stage.kill_jack(still_sounding([event[::2] for event in events[:cut]]))
            stage.players[0].send(midi.START)
            began_s, saved_lines = time.perf_counter(), None
        else:
            if victim:
                (stage.kill_model, stage.kill_service, stage.kill_panel)[VICTIMS.index(victim)]()
            stage.play(events[cut:], began_s)
            began_s, saved_lines = began_s + lap_s, lines
            stage.listen_until(began_s)
        assert stage.values - values > cut, "the curves have stopped"
        offs = [check.result() for check in checks if check.done()]
        print(
            f"lap {lap + 1}: {stage.notes} notes back, {stage.values} values, {sizes[-1]} MB;"
            f" {len(offs)} cues whole, {max(offs, default=0):.2f} beats off at most;"
            f" killed {victim or 'nothing'}",
            flush=True,
        )
    stage.settle()
    stage.players[0].send(midi.STOP)
    time.sleep(0.5)
    stage.listen()  # a note that still sounded would be released now, out of turn
    return np.array(sizes), [check.result() for check in checks]


def seconds_lost(stage, number, events, semitones):
    """Plays the events in another key, signals every process, and says how much the cue lacks."""
    events = [
        (at_s, port, bytes((x[0], x[1] + semitones, x[2])) if x[0] < 0xA0 else x)
        for at_s, port, x in events
    ]
    stage.players[0].send(midi.START)
    stage.play(events, began_s := time.perf_counter())
    stage.settle()
    played_s = time.perf_counter() - began_s
    stage.signal_all(number)
    tracks, lost_s = CueStore().read("soak").passes[-1].piece.tracks, 0.0
    assert len(tracks) == CHANNELS
    for index, track in enumerate(tracks):
        own = (x for x in events if (x[1], x[2][0] % 16) == divmod(index, 16))
        sent = [(at_s, data[1]) for at_s, _, data in own if midi.starts_note(data)]
        saved = track.notes[:, 2].tolist()
        assert saved == [pitch for _, pitch in sent[: len(saved)]], f"channel {track.id}'s notes"
        lost_s = max([lost_s, *(played_s - at_s for at_s, _ in sent[len(saved) :])])
    return lost_s


def check_cue(lines):
    """Returns how far its worst note lies off, in beats. A busy machine plays some late."""
    *passes, last = CueStore().read("soak").passes
    is_whole = last.piece.end_beats > 2 * max(line[-1].start_s for line in lines)
    piece, worst = (
        song_of([*passes, last] if is_whole else passes).piece,
        0,
    )  # not the lap under way
    assert len(piece.tracks) == CHANNELS
    for track, line in zip(piece.tracks, lines, strict=True):
        wanted = np.array(line) * (2, 2, 1, 1)
        assert track.notes[:, 2:].tolist() == wanted[:, 2:].tolist(), f"channel {track.id}'s notes"
        off = np.abs(track.notes - wanted).max(axis=1)
        assert np.median(off) < 0.05 and off.max() < 1, f"channel {track.id} is {off.max()} off"
        assert track.events[:, 2].tolist() == [58, 64, 64], f"channel {track.id}'s controllers"
        worst = max(worst, off.max())
    return worst


def main(minutes, lap_s):
    music, count = Music(lap_s), max(math.ceil(minutes * 60 / lap_s / ((3 + KILLED_AT) / 4)), 5)
    # A DAW keeps time, so nothing slow happens in this process once it plays.
    laps = [music.edited_lap() for _ in range(count)]
    gc.freeze()
    with contextlib.ExitStack() as stack:
        checker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), os.nice, (19,))
        stack.enter_context(checker).submit(int).result()
        stage, began_s = Stage(stack), time.monotonic()
        sizes, offs = soak(stage, laps, lap_s, checker)
        log, played_s = stage.bridge.log, time.monotonic() - began_s
        time.sleep(KILL_LOSES_S)
        offs.append(check_cue(laps[-1][0]))
        events = laps[-1][1][: len(laps[-1][1]) // 3]
        for semitones, number in enumerate((signal.SIGTERM, signal.SIGHUP, signal.SIGKILL), 1):
            if semitones > 1:
                stage.stop()
                stage.start()
            lost_s = seconds_lost(stage, number, events, semitones)
            print(f"{number.name} to every process lost {lost_s:.1f} s of notes", flush=True)
            assert lost_s <= KILL_LOSES_S * (number == signal.SIGKILL)
    assert "coming back" not in log and "internal error" not in log, log
    # A helper grows in its first laps, so it is compared at one age: when it is killed.
    watched = {"the note process": sizes[:, 0]} | {
        VICTIMS[n]: sizes[len(VICTIMS) + n : count - 2 : len(VICTIMS), 1 + n] for n in range(2)
    }
    for name, megabytes in watched.items():
        if len(megabytes) < 3:
            print(f"{name} was killed too few times for its growth to be checked")
            continue
        early, late = growth_of(megabytes)
        print(f"{name} went from {early} to {late} MB")
        assert late <= GROWTH * early, f"{name} has grown"
    print(
        f"{stage.notes} notes in {played_s / 60:.1f} minutes: none lost or stuck;"
        f" {log.count('being restarted')} restarts; {len(offs)} cues whole,"
        f" {max(offs):.2f} beats off at most"
    )


def growth_of(sizes):
    """The most in their second quarter, and in their last."""
    count = len(sizes)
    early, late = sizes[count // 4 : count // 2 + 1], sizes[3 * count // 4 :]
    return int(early.max()), int(late.max())


if __name__ == "__main__":
    print("the bridge's folder is", home := tempfile.mkdtemp(prefix="hairpin-soak-"), flush=True)
    os.environ.update(HAIRPIN_HOME=home, JACK_DEFAULT_SERVER=f"hairpin-soak-{os.getpid()}")
    os.environ.update(JACK_NO_START_SERVER="1", JACK_NO_AUDIO_RESERVATION="1")
    main(*[*map(float, sys.argv[1:]), *(60, 180)[len(sys.argv) - 1 :]])
    shutil.rmtree(home)
