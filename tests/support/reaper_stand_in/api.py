"""A stand-in for REAPER that runs our scripts in real Lua.

Names, arguments and results follow the ReaScript reference. Lua's strings are bytes, which pass
through here as Latin-1.
"""

import pickle
import shlex
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lupa.lua54 import LuaRuntime

from .midi import MidiApi
from .session import Item, Project, Track, glued, new_guid

_TRACK_NUMBERS = {
    **{"I_MIDIHWOUT": -1, "I_RECINPUT": 0, "I_RECMODE": 0, "I_RECMON": 1, "I_RECARM": 0},
    **{"I_MIDI_INPUT_CHANMAP": -1, "D_PLAY_OFFSET": 0, "I_PLAY_OFFSET_FLAG": 0},
    **{"I_FREEMODE": 0, "I_FOLDERDEPTH": 0, "I_FREEZECOUNT": 0, "I_NUMFIXEDLANES": 1},
}


def _for_lua(text: object) -> str:
    return str(text).encode().decode("latin-1")


def _from_lua(text: str) -> str:
    return text.encode("latin-1").decode()


class Reaper(MidiApi):
    def __init__(self, scripts: Path, project: Project) -> None:
        super().__init__(project)
        self.scripts, self.version, self.play_state, self.playhead_s = scripts, 7, 0, 0.0
        self.skipped_s = 0.0  # added to the clock, so that a test need not wait
        self.inputs = {"Keys": True, "Hairpin Out 2": True, "Hairpin Out": True}  # whether enabled
        self.outputs = {"Synth": True, "Hairpin In": True, "Hairpin In 2": True}
        self.messages: list[str] = []
        self.reply = 7  # No
        self.commands: list[list[str]] = []
        self.launch: Callable[[list[str]], object] = subprocess.run
        self.is_button_lit = self.is_rendering = False
        self.unseen_outputs: dict[str, bool] = {}  # made since REAPER last looked
        self.setting_text: str | None = None  # in place of the bits of the enabled devices
        self.tabs, self.console = [project], ""
        self._deferred: list[Any] = []
        self._at_exit: list[Any] = []

    def run(self, script: str) -> None:
        lua = LuaRuntime(unpack_returned_tuples=True, encoding="latin-1")
        names = [name for name in dir(self) if name[0].isupper()]
        names += ["atexit", "defer", "file_exists", "genGuid", "time_precise"]
        names += ["get_action_context", "get_config_var_string", "midi_reinit"]
        names += ["set_action_options"] * (self.version >= 7)
        lua.globals().reaper = lua.table_from({name: getattr(self, name) for name in names})
        lua.globals().dofile(_for_lua(self.scripts / f"Hairpin - {script}.lua"))
        assert not self.is_undo_open

    def tick(self) -> None:
        """REAPER does this about 30 times a second."""
        due, self._deferred = self._deferred, []
        self.is_ticking = True
        for function in due:
            function()
        self.is_ticking = False
        if not self._deferred:
            self.stop()

    def stop(self) -> None:
        """Ends the resident script, as its button does."""
        self._deferred = []
        while self._at_exit:
            self._at_exit.pop()()

    # The script and the system

    def defer(self, function: Any) -> None:
        self._deferred.append(function)

    def atexit(self, function: Any) -> None:
        self._at_exit.append(function)

    def set_action_options(self, flag: int) -> None: ...

    def get_action_context(self) -> tuple[bool, str, int, int, int, int, int]:
        return True, "script.lua", 0, 55_000, -1, -1, -1

    def SetToggleCommandState(self, section_id: int, command_id: int, state: int) -> bool:
        self.is_button_lit = state == 1
        return True

    def RefreshToolbar2(self, section_id: int, command_id: int) -> None: ...

    def time_precise(self) -> float:
        return time.perf_counter() + self.skipped_s

    def genGuid(self, unused: str) -> str:
        return new_guid()

    def file_exists(self, path: str) -> bool:
        return Path(_from_lua(path)).is_file()

    def RecursiveCreateDirectory(self, path: str, ignored: int) -> int:
        Path(_from_lua(path)).mkdir(parents=True, exist_ok=True)
        return 1

    def ExecProcess(self, cmdline: str, timeoutmsec: int) -> str:
        assert timeoutmsec < 0 or not self.is_ticking, "a resident script must never wait"
        assert timeoutmsec, "with a timeout of 0, REAPER would wait for ever"
        self.commands.append(shlex.split(_from_lua(cmdline)))
        output = getattr(self.launch(self.commands[-1]), "stdout", None)
        return f"0\n{output if isinstance(output, str) else ''}"

    def ShowMessageBox(self, msg: str, title: str, kind: int) -> int:
        self.messages.append(_from_lua(msg))
        return self.reply if kind else 1

    def UpdateArrange(self) -> None: ...

    def TrackList_AdjustWindows(self, is_minor: bool) -> None: ...

    def get_config_var_string(self, name: str) -> tuple[bool, str]:
        devices = {"midiins": self.inputs, "midiouts": self.outputs}[name]
        bits = sum(is_on << bit for bit, is_on in enumerate(devices.values()))
        return True, self.setting_text or str(bits)

    def midi_reinit(self) -> None:
        self.outputs |= self.unseen_outputs

    def GetAppVersion(self) -> str:
        return f"{self.version}.0/stand-in"

    def GetOS(self) -> str:
        return "Other"

    def ShowConsoleMsg(self, msg: str) -> None:
        self.console += _from_lua(msg)

    def UpdateTimeline(self) -> None: ...

    def Main_OnCommand(self, command: int, flag: int) -> None:
        if command == 41929:  # New project tab (ignore default template)
            self.tabs.append(Project([]))
            self.project = self.tabs[-1]
        elif command == 40860:  # Close current project tab
            assert self.project.path, "REAPER would ask whether to save it"
            self.tabs.remove(self.project)
            self.project = self.tabs[-1]
        else:
            assert command == 40362  # Glue items
            for track in (x for x in self.project.tracks if any(y.is_selected for y in x.items)):
                track.items = [glued(track.items)]

    def Main_SaveProjectEx(self, proj: int, filename: str, options: int) -> None:
        assert proj == id(self.project)
        self.project.path = _from_lua(filename)
        Path(self.project.path).write_bytes(pickle.dumps(self.project))

    def Main_openProject(self, name: str) -> None:
        assert name.startswith("noprompt:"), "REAPER would ask whether to save this one"
        opened = pickle.loads(Path(_from_lua(name).removeprefix("noprompt:")).read_bytes())
        self.tabs[self.tabs.index(self.project)] = self.project = opened

    def SelectProjectInstance(self, proj: int) -> None:
        self.project = next(tab for tab in self.tabs if id(tab) == proj)

    def Undo_DoUndo2(self, proj: int) -> int:
        self.project.undo()
        return 1

    def TimeMap2_QNToTime(self, proj: int, qn: float) -> float:
        return self.seconds(qn)

    def GetNumMIDIInputs(self) -> int:
        return len(self.inputs)

    def GetNumMIDIOutputs(self) -> int:
        return len(self.outputs)

    def GetMIDIInputName(self, dev: int, nameout: str) -> tuple[bool, str]:
        return True, [*self.inputs][dev]

    def GetMIDIOutputName(self, dev: int, nameout: str) -> tuple[bool, str]:
        return True, [*self.outputs][dev]

    # The project

    def EnumProjects(self, idx: int, unused: str) -> tuple[int | None, str]:
        if idx == 0x40000000 and not self.is_rendering:
            return None, ""
        return id(self.project), _for_lua(self.project.path)

    def GetProjectStateChangeCount(self, proj: int) -> int:
        return self.project.changes

    def MarkProjectDirty(self, proj: int) -> None:
        self.project.is_dirty = True

    def GetProjExtState(self, proj: int, extname: str, key: str) -> tuple[int, str]:
        value = self.project.extensions.get((extname, key), "")
        return len(value), value

    def SetProjExtState(self, proj: int, extname: str, key: str, value: str) -> int:
        self.project.extensions[extname, key] = value
        return len(value)

    def Undo_BeginBlock(self) -> None:
        self.is_undo_open = True

    def Undo_EndBlock(self, descchange: str, extraflags: int) -> None:
        self.is_undo_open = False
        self.project.add_undo_point(descchange)

    def GetPlayState(self) -> int:
        return self.play_state

    def GetPlayPosition(self) -> float:
        return self.playhead_s

    def GetCursorPosition(self) -> float:
        return 0.0

    def TimeMap_GetTimeSigAtTime(self, proj: int, time_s: float) -> tuple[int, int, float]:
        return *self.project.tempo.meters[0][1:], self.project.tempo.tempos[0][1]

    def TimeMap2_timeToQN(self, proj: int, tpos: float) -> float:
        return float(self.project.tempo.beats(tpos))

    def TimeMap_GetMeasureInfo(self, proj: int, measure: int) -> tuple[float, ...]:
        start, end = self.bar_lines()[measure : measure + 2]
        bpm = [bpm for beats, bpm in self.project.tempo.tempos if beats <= start[0]][-1]
        return self.seconds(start[0]), start[0], end[0], *start[1:], bpm

    def CountTempoTimeSigMarkers(self, proj: int) -> int:
        return len(self.project.tempo.tempos)

    def GetTempoTimeSigMarker(self, proj: int, ptidx: int) -> tuple[object, ...]:
        beats, bpm = self.project.tempo.tempos[ptidx]
        measure = sum(line.start_beats <= beats for line in self.bar_lines()) - 1
        beat = beats - self.bar_lines()[measure].start_beats
        return True, self.seconds(beats), measure, beat, bpm, 0, 0, False

    def CountProjectMarkers(self, proj: int) -> tuple[int, int, int]:
        return len(self.project.markers), len(self.project.markers), 0

    def EnumProjectMarkers(self, idx: int) -> tuple[int, bool, float, float, str, int]:
        beats, name = self.project.markers[idx]
        return idx + 1, False, self.seconds(beats), 0.0, _for_lua(name), idx + 1

    # Tracks

    def CountTracks(self, proj: int) -> int:
        return len(self.project.tracks)

    def GetTrack(self, proj: int, trackidx: int) -> Track:
        return self.project.tracks[trackidx]

    def GetTrackGUID(self, tr: Track) -> str:
        return tr.guid

    def CountSelectedTracks(self, proj: int) -> int:
        return sum(track.is_selected for track in self.project.tracks)

    def GetSelectedTrack(self, proj: int, seltrackidx: int) -> Track:
        return [track for track in self.project.tracks if track.is_selected][seltrackidx]

    def InsertTrackAtIndex(self, idx: int, want_defaults: bool) -> None:
        self.changing()
        self.project.tracks.insert(idx, Track("", is_selected=False))

    def DeleteTrack(self, tr: Track) -> None:
        self.changing()
        self.project.tracks.remove(tr)

    def TrackFX_GetCount(self, track: Track) -> int:
        return track.effects

    def CountTrackEnvelopes(self, track: Track) -> int:
        return 0

    def GetTrackNumSends(self, tr: Track, category: int) -> int:
        return 0

    def _knows(self, parmname: str) -> bool:
        assert parmname in _TRACK_NUMBERS or parmname.startswith("C_LANEPLAYS:")
        return parmname != "I_MIDI_INPUT_CHANMAP" or self.version >= 7

    def GetMediaTrackInfo_Value(self, tr: Track, parmname: str) -> float:
        if parmname == "IP_TRACKNUMBER":
            return self.project.tracks.index(tr) + 1.0
        return float(
            self._knows(parmname) and tr.numbers.get(parmname, _TRACK_NUMBERS.get(parmname, 0))
        )

    def SetMediaTrackInfo_Value(self, tr: Track, parmname: str, newvalue: float) -> bool:
        self.changing()
        tr.numbers |= {parmname: newvalue} if self._knows(parmname) else {}
        return self._knows(parmname)

    def GetSetMediaTrackInfo_String(
        self, tr: Track, parmname: str, text: str, set_new_value: bool
    ) -> tuple[bool, str]:
        assert parmname == "P_NAME" or parmname.startswith("P_EXT:")
        if set_new_value:
            self.changing()
        if parmname == "P_NAME":
            tr.name = _from_lua(text) if set_new_value else tr.name
            return True, _for_lua(tr.name)
        tr.texts |= {parmname: text} if set_new_value else {}
        return parmname in tr.texts, tr.texts.get(parmname, "")

    def MoveMediaItemToTrack(self, item: Item, desttr: Track) -> bool:
        self.changing()
        self.GetMediaItem_Track(item).items.remove(item)
        item.lane = 0  # not documented, so here the lane is lost
        desttr.items = sorted([*desttr.items, item], key=lambda each: each.start_beats)
        return True
