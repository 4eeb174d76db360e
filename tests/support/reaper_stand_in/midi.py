"""The part of the stand-in for REAPER that deals in items, takes and their MIDI."""

import functools

from hairpin.model.music.tempo import Meter, TempoMap

from .session import Control, Item, Project, Source, Track


@functools.lru_cache(maxsize=8)
def _bar_lines(tempo: TempoMap) -> list[Meter]:
    return tempo.bar_lines(10_000)


def _midi(take: Item) -> Source:
    assert take.source, "not a MIDI take"
    return take.source


class MidiApi:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.is_undo_open = self.is_ticking = False
        self.written: list[tuple[Item, Control]] = []  # each point that was inserted or deleted

    def changing(self) -> None:
        assert self.is_undo_open != self.is_ticking, "one undo step, or none from a resident script"

    def seconds(self, beats: float) -> float:
        return float(self.project.tempo.seconds(beats))

    def bar_lines(self) -> list[Meter]:
        return _bar_lines(self.project.tempo)

    def CountTrackMediaItems(self, track: Track) -> int:
        return len(track.items)

    def GetTrackMediaItem(self, tr: Track, itemidx: int) -> Item:
        return tr.items[itemidx]

    def GetMediaItem_Track(self, item: Item) -> Track:
        return next(track for track in self.project.tracks if item in track.items)

    def IsMediaItemSelected(self, item: Item) -> bool:
        return item.is_selected

    def MarkTrackItemsDirty(self, track: Track, item: Item) -> None:
        assert item in track.items

    def GetMediaItemInfo_Value(self, item: Item, parmname: str) -> float:
        if parmname == "D_POSITION":
            return self.seconds(item.start_beats)
        if parmname == "D_LENGTH":
            end_s = self.seconds(item.start_beats + item.length_beats)
            return end_s - self.seconds(item.start_beats)
        return float({"B_MUTE": item.is_muted, "B_LOOPSRC": item.is_looped}[parmname])

    def GetActiveTake(self, item: Item) -> Item:
        return item

    def GetMediaItemTake_Item(self, take: Item) -> Item:
        return take

    def GetMediaItemTake_Source(self, take: Item) -> Item:
        return take

    def GetMediaSourceType(self, source: Item, typebuf: str) -> str:
        return "MIDIPOOL" if source.is_pooled else "MIDI" if source.source else "WAVE"

    def GetMediaItemTakeByGUID(self, project: int, guid: str) -> Item | None:
        items = (item for track in self.project.tracks for item in track.items)
        return next((item for item in items if item.texts["GUID"] == guid), None)

    def GetSetMediaItemTakeInfo_String(
        self, tk: Item, parmname: str, text: str, set_new_value: bool
    ) -> tuple[bool, str]:
        assert parmname == "GUID" or parmname.startswith("P_EXT:")
        if set_new_value:
            self.changing()
            tk.texts[parmname] = text
        return parmname in tk.texts, tk.texts.get(parmname, "")

    def TakeIsMIDI(self, take: Item) -> bool:
        return take.source is not None

    def MIDI_GetPPQPosFromProjQN(self, take: Item, projqn: float) -> float:
        return take.tick_at(projqn)

    def MIDI_GetAllEvts(self, take: Item, buf: str) -> tuple[bool, bytes]:
        return True, _midi(take).packed()[0]

    def MIDI_GetHash(self, take: Item, notesonly: bool, unused: str) -> tuple[bool, str]:
        assert not notesonly
        return True, _midi(take).packed()[1]

    def MIDI_CountEvts(self, take: Item) -> tuple[int, ...]:
        counts = [len(events) for events in (_midi(take).notes, _midi(take).controls)]
        return sum(counts) + len(_midi(take).texts), *counts, len(_midi(take).texts)

    def MIDI_GetNote(self, take: Item, noteidx: int) -> tuple[object, ...]:
        start, end, *message, is_muted = _midi(take).notes[noteidx]
        return True, False, is_muted, float(start), float(end), *message

    def MIDI_GetCC(self, take: Item, ccidx: int) -> tuple[object, ...]:
        tick, channel, number, value, _, kind = _midi(take).controls[ccidx]
        return True, False, False, float(tick), kind, channel, number, value

    def _controls_to_change(self, take: Item) -> list[Control]:
        self.changing()
        _midi(take).changed()
        return _midi(take).controls

    def MIDI_DeleteCC(self, take: Item, ccidx: int) -> bool:
        self.written.append((take, self._controls_to_change(take).pop(ccidx)))
        return True

    def MIDI_InsertCC(
        self, take: Item, selected: bool, muted: bool, ppqpos: int, chanmsg: int, *message: int
    ) -> bool:
        channel, number, value = message
        assert {type(each) for each in (ppqpos, chanmsg, *message)} == {int} and ppqpos >= 0
        control = Control(ppqpos, channel, number, value, kind=chanmsg)
        self._controls_to_change(take).append(control)
        self.written.append((take, control))
        return True

    def MIDI_SetCCShape(
        self, take: Item, ccidx: int, shape: int, beztension: float, no_sort: bool
    ) -> bool:
        controls = self._controls_to_change(take)
        controls[ccidx] = controls[ccidx]._replace(shape=shape)
        return True

    def MIDI_DisableSort(self, take: Item) -> None: ...

    def MIDI_Sort(self, take: Item) -> None:
        self._controls_to_change(take).sort(key=lambda control: control.tick)
