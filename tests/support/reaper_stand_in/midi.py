"""The part of the stand-in for REAPER that deals in items, takes and their MIDI."""

import functools
import itertools

from hairpin.model.music.tempo import Meter, TempoMap

from .session import TICKS_A_BEAT, Control, Item, Note, Project, Source, Track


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
        self.spoil = None  # a function that does damage to the next source that is written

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
        if parmname == "B_MUTE":  # another item's solo counts
            is_any_solo = any(x.is_solo for track in self.project.tracks for x in track.items)
            return float(not item.is_solo if is_any_solo else item.is_muted)
        if parmname == "C_LANEPLAYS":
            return self.GetMediaItem_Track(item).numbers.get(f"C_LANEPLAYS:{item.lane}", 0)
        known = {"B_MUTE_ACTUAL": item.is_muted, "B_LOOPSRC": item.is_looped}
        return float((known | {"C_LOCK": item.is_locked, "I_FIXEDLANE": item.lane})[parmname])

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

    def MIDI_GetCCShape(self, take: Item, ccidx: int) -> tuple[bool, int, float]:
        return True, _midi(take).controls[ccidx].shape, 0.0

    def MIDI_SetAllEvts(self, take: Item, buf: str) -> bool:
        self.changing()
        source = _midi(take)
        before, spoil, self.spoil = set(source.controls), self.spoil, None
        source.unpack(buf.encode("latin-1"))
        self.written += [(take, control) for control in before ^ set(source.controls)]
        if spoil:
            spoil(source)
        return True

    def MIDI_InsertNote(self, take: Item, selected, muted, start, end, *message) -> bool:
        self.changing()
        _midi(take).notes.append(Note(round(start), round(end), *message[:3]))
        _midi(take).is_sorted = False
        if not any(message[3:]):  # noSort
            self.MIDI_Sort(take)
        return True

    def MIDI_Sort(self, take: Item) -> None:
        """It is suspected of trimming notes that overlap, so here it does."""
        notes, _midi(take).is_sorted = _midi(take).notes, True
        for index, (note, later) in enumerate(itertools.pairwise(notes[:])):
            if note[2:4] == later[2:4]:
                notes[index] = note._replace(end=min(note.end, later.start))
        _midi(take).changed()

    def CreateNewMIDIItemInProj(self, track: Track, start: float, end: float, in_beats) -> Item:
        self.changing()
        assert in_beats
        track.items.append(Item(Source(round((end - start) * TICKS_A_BEAT)), start, end - start))
        return track.items[-1]

    def SetMediaItemSelected(self, item: Item, selected: bool) -> None:
        item.is_selected = selected

    def SelectAllMediaItems(self, proj: int, selected: bool) -> None:
        for track in self.project.tracks:
            for item in track.items:
                item.is_selected = selected

    def SetMediaItemInfo_Value(self, item: Item, parmname: str, value: float) -> bool:
        self.changing()
        assert parmname == "I_FIXEDLANE"
        item.lane = int(value)
        return True

    def SplitMediaItem(self, item: Item, position_s: float) -> Item:
        self.changing()
        right = item.split(float(self.project.tempo.beats(position_s)))
        self.GetMediaItem_Track(item).items.append(right)
        return right
