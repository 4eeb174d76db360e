"""A user at the installed `hairpin`: xdotool's mouse and keys, and a DAW on the MIDI ports."""

import contextlib
import multiprocessing
import os
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from hairpin.bridge.common.midi import messages as midi
from hairpin.bridge.launch import free_port
from hairpin.model.files.song import Song
from hairpin.model.music.notes import Note, end_of

from .live_bridge import INSTALLED, eventually
from .material import heard_moments, note_messages
from .rig import curve_in

CONTROLS = "button", "chooser", "slider"


class Seen(NamedTuple):
    kind: str
    text: str
    caption: str  # that it stands under
    tip: str
    title: str  # of its window
    window: int
    box: tuple[int, int, int, int]
    is_on: bool
    is_enabled: bool

    @property
    def name(self):
        """What tells a control from the others, whatever it shows."""
        return self.caption, self.kind, self.tip

    def point(self, share=0.5):
        """A slider's handle stops 7 pixels short of each end."""
        x, y, width, height = self.box
        return round(x + 7 + (width - 14) * share), y + height // 2


class Desk:
    """Texts are patterns, which must match from the start."""

    def __init__(self, display, folder):
        self.folder, self.port, self.operated, self.offered = folder, free_port(), set(), set()
        self._env = os.environ | {"DISPLAY": display, "HOME": str(folder)}
        del self._env["QT_QPA_PLATFORM"]
        self._eyes, theirs = multiprocessing.Pipe()
        eyes = {"PYTHONPATH": str(Path(__file__).parent / "eyes"), "EYES_FD": str(theirs.fileno())}
        self._log = folder / "panel.log"
        with self._log.open("wb") as log, theirs:
            self.process = subprocess.Popen(
                [INSTALLED, "--osc-port", str(self.port), "--reply-port", str(free_port())],
                env=self._env | eyes,
                pass_fds=[theirs.fileno()],
                stdout=log,
                stderr=log,
            )
        self._panel = psutil.Process(self.process.pid)
        self.started = {self._panel}

    def close(self):
        # JACK waits a long time for a client that was killed, so first they are asked to end.
        for end in (psutil.Process.terminate, psutil.Process.kill):
            for each in self.family():
                with contextlib.suppress(psutil.NoSuchProcess):
                    end(each)
            with contextlib.suppress(AssertionError):
                eventually(lambda: not self.family() - {self._panel}, 10)
        self.process.wait()
        assert "Traceback" not in self._log.read_text(), self._log.read_text()

    def family(self):
        """The running processes that came of the command. The bridge outlives the panel."""
        running = set()
        for each in self.started:
            with contextlib.suppress(psutil.NoSuchProcess):
                if each.is_running() and each.status() != psutil.STATUS_ZOMBIE:
                    running |= {each, *each.children(recursive=True)}
        self.started = running
        return running

    # Eyes

    def look(self):
        self._eyes.send(None)
        assert self._eyes.poll(60), "the panel is frozen"
        self.last_seen = seen = [Seen(*fields) for fields in self._eyes.recv()]
        self.offered |= {x.name for x in seen if x.kind in CONTROLS and x.title == "Hairpin"}
        return seen

    def untouched(self):
        """The names of the panel's controls that were seen, and never operated."""
        return self.offered - self.operated

    def all(self, text="", **which):
        fits = (x for x in self.look() if x == x._replace(**which))
        return [x for x in fits if re.match(text, x.text, re.DOTALL)]

    def until(self, check, what="it"):
        try:
            return eventually(lambda: check() or time.sleep(0.03))
        except AssertionError as error:
            shown = [(x.caption, x.text, x.is_on) for x in self.last_seen]
            raise AssertionError(f"waited for {what}, and saw {shown}") from error

    def sees(self, text="", **which):
        return self.until(lambda: self.all(text, **which), (text, which))[0]

    def sees_no(self, text="", **which):
        self.until(lambda: not self.all(text, **which), ("no", text, which))

    # Hands

    def xdotool(self, *words):
        subprocess.run(["xdotool", *map(str, words)], env=self._env, check=True)
        time.sleep(0.1)  # the panel is drawn anew meanwhile, and may undo what was done

    def _reach(self, text="", **which):
        """Returns a thing once it has stopped moving."""
        before, found = None, self.sees(text, is_enabled=True, **which)
        while before != found.box:
            before, found = found.box, self.sees(text, is_enabled=True, **which)
        self.operated.add(found.name)
        return found

    def click(self, text="", kind="button", times=1, **which):
        point = self._reach(text, kind=kind, **which).point()
        self.xdotool("mousemove", *point, "click", "--repeat", times, "--delay", 20, 1)

    def switch(self, text, is_on, **which):
        self.click(text, is_on=not is_on, **which)
        self.sees(text, kind="button", is_on=is_on, **which)

    def choose(self, caption, text):
        self.click(kind="chooser", caption=caption)
        self.click(f"{text}$", "row", title="")
        self.sees(text, kind="chooser", caption=caption)

    def from_menu(self, button, *items):
        self.click(button)
        for text in items:
            self.click(text, "item")

    def channel(self, name):
        self.click(f"{name}$", "row")
        time.sleep(0.3)
        assert self.all(f"{name}$", kind="row", is_on=True), f"{name} did not stay chosen"

    def slide(self, caption, start, end, reading):
        """Drags a handle between two shares of the way, and waits for its value to be shown."""
        slider = self._reach(kind="slider", caption=caption)
        moves = [w for x in np.linspace(start, end, 4) for w in ("mousemove", *slider.point(x))]
        self.xdotool(*moves[:3], "mousedown", 1, *moves[3:], "mouseup", 1)
        return self.sees(reading, kind="label", caption=caption).text

    def type(self, text):
        """Into the box that has just opened. There is no window manager to give it the focus."""
        self.xdotool("windowfocus", self.sees(kind="box").window)
        self.sees(kind="box", is_on=True)
        self.xdotool("key", "ctrl+a", "type", "--delay", 2, text)
        self.sees(f"{re.escape(text)}$", kind="box")
        self.xdotool("key", "Return")
        self.sees_no(kind="box")

    def name_channel(self, number, name):
        self.xdotool("windowfocus", self.sees(kind="row").window)
        self.click(f"Channel {number}$", "row", times=2)
        self.type(name)
        self.sees(name, kind="row")

    def commit(self, button="⠿ Notes"):
        """Saves a file by that button, and returns it."""
        path = self.folder / f"{len(list(self.folder.glob('*.mid')))}.mid"
        self.click(button)
        self.type(path.name)
        eventually(path.exists)
        return Song.read(path)


class Take(NamedTuple):
    """What came back from Hairpin: (time, bytes)."""

    events: list

    @classmethod
    def of_osc(cls, heard):
        events = []
        for time_s, address, values, _ in heard:
            if address in ("/note", "/cc"):
                first, second, channel = values
                data = (0x90, first, second) if address == "/note" else (0xB0, second, first)
                events.append((time_s, bytes((data[0] + channel - 1, *data[1:]))))
        return cls(events)

    def notes(self, channel):
        notes, down = [], {}
        for time_s, data in self.events:
            if data[0] & 0x0F == channel - 1 and midi.starts_note(data):
                down[data[1]] = time_s, data[2]
            elif data[0] & 0x0F == channel - 1 and midi.ends_note(data) and data[1] in down:
                start_s, velocity = down.pop(data[1])
                notes.append(Note(start_s, time_s - start_s, data[1], velocity))
        return sorted(notes)

    def values(self, channel, controller=1):
        """Those under its notes, twenty a second."""
        curve = curve_in(self.events, controller, channel)
        return curve.held_at(heard_moments(self.notes(channel)))


class Daw:
    """Plays parts, by channel, from the top at 120 bpm, and records the answer."""

    def __init__(self, player):
        self.player = player

    def _play(self, parts, has_clock, stop):
        player, end_s = self.player, max(map(end_of, parts.values())) + 0.6
        events = [x for number, notes in parts.items() for x in note_messages(notes, number)]
        if has_clock:
            events = [(0, b"\xfa"), *((n / 48, b"\xf8") for n in range(round(48 * end_s))), *events]
        first, began = len(player.listen()), time.perf_counter()
        for time_s, data in sorted(events, key=lambda event: round(event[0], 6)):
            player.listen(began + time_s - time.perf_counter())
            if stop.is_set():
                break
            player.send(*data)
        player.send(0xFC)
        return Take(player.listen(0.5)[first:])

    @contextlib.contextmanager
    def playing(self, parts, has_clock=True):
        """Plays in the background, and is stopped when the block ends."""
        stop = threading.Event()
        with ThreadPoolExecutor(1) as background:
            try:
                yield background.submit(self._play, parts, has_clock, stop)
            finally:
                stop.set()

    def play(self, parts, midway=lambda: None):
        """Plays to the end, while the user does `midway`."""
        with self.playing(parts) as take:
            midway()
            return take.result()

    def last(self, channel, controller=1):
        """The latest value that came back, or -1."""
        head = bytes((0xB0 | channel - 1, controller))
        return next((x[2] for _, x in reversed(self.player.heard) if x[:2] == head), -1)
