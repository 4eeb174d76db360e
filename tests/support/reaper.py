"""A stand-in for REAPER's Lua API. Names, arguments and results follow its SDK's header."""

import shlex
import subprocess
from dataclasses import dataclass, field

from lupa.lua54 import LuaRuntime

TICKS_A_SECOND = 1920  # 960 a quarter, at 120 bpm
TRACK_NUMBERS = {
    *("I_MIDIHWOUT", "I_RECINPUT", "I_RECMODE", "I_RECMON", "I_RECARM", "I_MIDI_INPUT_CHANMAP"),
    *("D_PLAY_OFFSET", "I_PLAY_OFFSET_FLAG"),
}


@dataclass(eq=False)
class Item:
    """It stands for its one take too."""

    start_s: float
    length_s: float
    notes: list = field(default_factory=list)  # muted, from, to, channel, pitch, velocity
    controls: list = field(default_factory=list)  # tick, kind, channel, number, value, shape
    is_midi: bool = True


@dataclass(eq=False)
class Track:
    texts: dict
    items: list = field(default_factory=list)
    numbers: dict = field(default_factory=dict)


class Reaper:
    def __init__(self, folder, osc_port, tracks):
        self.folder, self.osc_port, self.tracks = folder, osc_port, tracks
        self.selected = list(tracks)
        self.inputs, self.outputs = (
            ["Keys", "Hairpin Out 2", "Hairpin Out"],
            ["Synth", "Hairpin In"],
        )
        self.messages, self.undo_points, self.commands, self.reply = [], [], [], 7
        self._undo_is_open = False

    def run(self, script):
        lua = LuaRuntime(unpack_returned_tuples=True)
        api = {name: getattr(self, name) for name in dir(self) if name[0].isupper()}
        lua.globals().reaper = lua.table_from(api)
        lua.globals().dofile(str(self.folder / f"Hairpin - {script}.lua"))
        assert not self._undo_is_open

    def _changing(self):
        assert self._undo_is_open, "a change outside the undo block"

    def _selected_items(self):
        return [item for track in self.selected for item in track.items]

    def ExecProcess(self, cmdline, timeoutmsec):
        self.commands.append(cmdline)
        command = [*shlex.split(cmdline), "--osc-port", str(self.osc_port)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.stderr == ""
        return f"{done.returncode}\n{done.stdout}"

    def ShowMessageBox(self, msg, title, kind):
        self.messages.append(msg)
        return self.reply if kind else 1

    def Undo_BeginBlock(self):
        self._undo_is_open = True

    def Undo_EndBlock(self, descchange, extraflags):
        self._undo_is_open = False
        self.undo_points.append(descchange)

    def UpdateArrange(self): ...

    def TrackList_AdjustWindows(self, is_minor): ...

    def MarkTrackItemsDirty(self, track, item):
        assert item in track.items

    def GetCursorPosition(self):
        return 0.0

    def TimeMap_GetTimeSigAtTime(self, proj, time):
        return 3, 4, 120.0

    def TimeMap2_beatsToTime(self, proj, tpos, measures):
        return tpos / 2 + 1.5 * measures

    def GetNumMIDIInputs(self):
        return len(self.inputs)

    def GetNumMIDIOutputs(self):
        return len(self.outputs)

    def GetMIDIInputName(self, dev, nameout):
        return True, self.inputs[dev]

    def GetMIDIOutputName(self, dev, nameout):
        return True, self.outputs[dev]

    def CountTracks(self, proj):
        return len(self.tracks)

    def GetTrack(self, proj, trackidx):
        return self.tracks[trackidx]

    def CountSelectedTracks(self, proj):
        return len(self.selected)

    def GetSelectedTrack(self, proj, seltrackidx):
        return self.selected[seltrackidx]

    def InsertTrackAtIndex(self, idx, want_defaults):
        self._changing()
        self.tracks.insert(idx, Track({}))

    def GetMediaTrackInfo_Value(self, tr, parmname):
        if parmname == "IP_TRACKNUMBER":
            return self.tracks.index(tr) + 1.0
        assert parmname in TRACK_NUMBERS
        return float(tr.numbers.get(parmname, 0))

    def SetMediaTrackInfo_Value(self, tr, parmname, newvalue):
        self._changing()
        assert parmname in TRACK_NUMBERS
        tr.numbers[parmname] = newvalue
        return True

    def GetSetMediaTrackInfo_String(self, tr, parmname, text, set_new_value):
        if set_new_value:
            self._changing()
            tr.texts[parmname] = text
        return parmname in tr.texts, tr.texts.get(parmname, "")

    def CountTrackMediaItems(self, track):
        return len(track.items)

    def GetTrackMediaItem(self, tr, itemidx):
        return tr.items[itemidx]

    def CountSelectedMediaItems(self, proj):
        return len(self._selected_items())

    def GetSelectedMediaItem(self, proj, selitem):
        return self._selected_items()[selitem]

    def GetMediaItem_Track(self, item):
        return next(track for track in self.tracks if item in track.items)

    def MoveMediaItemToTrack(self, item, desttr):
        self._changing()
        self.GetMediaItem_Track(item).items.remove(item)
        desttr.items.append(item)
        return True

    def GetMediaItemInfo_Value(self, item, parmname):
        return {"D_POSITION": item.start_s, "D_LENGTH": item.length_s}[parmname]

    def GetActiveTake(self, item):
        return item

    def TakeIsMIDI(self, take):
        return take.is_midi

    def MIDI_GetProjTimeFromPPQPos(self, take, ppqpos):
        return take.start_s + ppqpos / TICKS_A_SECOND

    def MIDI_GetPPQPosFromProjTime(self, take, projtime):
        return (projtime - take.start_s) * TICKS_A_SECOND

    def MIDI_CountEvts(self, take):
        return len(take.notes) + len(take.controls), len(take.notes), len(take.controls), 0

    def MIDI_GetNote(self, take, noteidx):
        if noteidx >= len(take.notes):
            return False, False, False, 0.0, 0.0, 0, 0, 0
        return True, False, *take.notes[noteidx]

    def MIDI_GetCC(self, take, ccidx):
        tick, *message, _ = take.controls[ccidx]
        return True, False, False, float(tick), *message

    def MIDI_DeleteCC(self, take, ccidx):
        self._changing()
        del take.controls[ccidx]
        return True

    def MIDI_InsertCC(self, take, selected, muted, ppqpos, chanmsg, chan, msg2, msg3):
        self._changing()
        assert {type(number) for number in (chanmsg, chan, msg2, msg3)} == {int}
        take.controls.append((ppqpos, chanmsg, chan, msg2, msg3, 0))
        return True

    def MIDI_SetCCShape(self, take, ccidx, shape, beztension, no_sort=None):
        self._changing()
        take.controls[ccidx] = (*take.controls[ccidx][:5], shape)
        return True

    def MIDI_DisableSort(self, take): ...

    def MIDI_Sort(self, take):
        take.controls.sort(key=lambda control: control[0])
