"""Defines the document of what is played through the bridge."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from ....model.curves.ask.examples import examples_of
from ....model.curves.performance import Performance
from ....model.curves.realise.shorts import lost_velocities
from ....model.errors import UserError
from ....model.files.writing import Excerpt
from ....model.music.direction import Direction
from ....model.music.examples import Example
from ....model.music.locks import Lock
from ....model.music.piece import Piece
from ....model.revision.music import SONG, Music
from ...common import limits
from ...common.clock.lookahead import Lookahead
from ...common.midi.ports import PortChoice
from ..cues.cue import Cue
from ..cues.open_cue import OpenCue
from ..passes import choosing
from ..passes.joining import joined
from ..passes.played import Pass
from ..passes.replay import snapped_to_song
from ..passes.song import song_of
from .choices import Flags, UndoGroup, Values
from .document import Document, Shared, View


class PassListItem(NamedTuple):
    """A pass or one of its laps, as the panel lists it."""

    key: str
    words: str
    is_shown: bool
    laps: list["PassListItem"]


def music_of(played: Pass) -> Music:
    """Return a recorded pass as music that can be steered."""
    return Music(played.piece, played.key, SONG if played.in_song else played.key, played.lap_spans)


def _track_digests(played: Pass) -> list[bytes]:
    return [track.digest for track in played.piece.tracks]


class LiveDocument(Document):
    """The document of the recorded passes, and of the song that is assembled from them."""

    origin = "From memory"

    def __init__(self, shared: Shared, kept: OpenCue, cue: Cue, flags: Flags) -> None:
        self.passes, self.song = cue.passes, song_of(())
        self._chosen: Pass | None = None  # in the panel, in place of the default
        self.current_pass: Pass | None = None  # its controller moves are examples before it ends
        self._unfinished: Pass | None = None  # the same, as it is saved in case of a crash
        self._examples: dict[str, tuple[object, list[Example]]] = {}  # by the music's key
        self._derive(cue.passes)
        super().__init__(shared, kept, cue, self._default_music(), flags)

    def _derive(self, passes: tuple[Pass, ...]) -> None:
        """Recompute the song, each channel's latest pass and the laps to follow from `passes`."""
        self._in_use, song = passes, song_of(passes)
        is_same = song.piece.digest == self.song.piece.digest
        self.song = song._replace(piece=self.song.piece) if is_same else song
        self._latest, self.followed = choosing.latest(passes), choosing.laps_to_follow(passes)

    def _default_music(self) -> Music:
        """Return the music to show if no pass is chosen: the song, or else the latest pass."""
        latest = [each for each in self._in_use if each in self._latest.values()]
        return Music(self.song.piece) if self.song.keys or not latest else music_of(latest[-1])

    def _memory_off(self, passes: Collection[Pass]) -> frozenset[str]:
        """Return the ids of the channels in those passes whose memory setting is off."""
        ids = {key for each in passes for key in each.played_ids}
        return frozenset(key for key in ids if not self.choices.played.strip(key).memory)

    def refresh(self) -> None:
        """Recompute which passes are in use, and show the chosen or the default music."""
        memory_off = self._memory_off([each for each in self.passes if each.temporary])
        passes = choosing.in_use(self.passes, self.choices.forgotten, memory_off)
        if passes != self._in_use:
            self._derive(passes)
        self._chosen = self._chosen and self._find_pass(self._chosen.key)
        self.show(music_of(self._chosen) if self._chosen else self._default_music())

    def add(self, played: Pass | None, in_place_of: str = "") -> None:
        """Store a pass, replacing its earlier version, and drop old passes beyond the limits."""
        keys, self._unfinished = (played.key if played else "", in_place_of), None
        self.passes = tuple(each for each in self.passes if each.key not in keys)
        if played and played.in_song:
            played = self._prepare_for_song(
                played, song_of(x for x in self._in_use if x.key not in keys).piece
            )
        if played and played.played_ids:
            self.passes += (replace(played, temporary=self._memory_off([played])),)
            self._chosen = self._chosen if played.is_open else None
        self.refresh()
        made = self.choices.annotations.made
        locked = {x.timeline.partition("/")[0] for x in made if isinstance(x.item, Lock)}
        kept = choosing.needed(self._in_use) | choosing.needed(choosing.in_use(self.passes, (), ()))
        self.passes = choosing.within_limits(self.passes, kept | locked)
        self.refresh()

    def see_current_pass(self, played: Pass | None) -> None:
        """Take note of the pass in progress, which is saved and imitated but not played from."""
        self.current_pass, old = played, self._unfinished
        if played and played.in_song:
            played, song = self._laid_over(played, self.song.piece)
            played = None if song.digest == self.song.piece.digest else played
        known = old or (played and self._find_pass(played.key))
        if not (played and known and _track_digests(played) == _track_digests(known)):
            self._unfinished = played and replace(played, temporary=self._memory_off([played]))

    def _laid_over(self, played: Pass, song: Piece) -> tuple[Pass, Piece]:
        """Return a pass as matched to what it replays of the song, and the song with that pass."""
        settings = {x.id: self.choices.played.strip(x.id).settings for x in played.piece.tracks}
        standing = {key: x.controllers for key, x in settings.items() if x.guide or x.fill}
        played = snapped_to_song(played, song, standing)
        return played, song_of([*(x for x in self._in_use if x.key != played.key), played]).piece

    def _prepare_for_song(self, played: Pass, song: Piece) -> Pass:
        """Prepare a pass for the song: match it to what it replays, and drop full channels."""
        played, merged = self._laid_over(played, song)
        full = [
            track.id
            for track in merged.tracks
            if len(track.notes) > limits.TRACK_NOTES or len(track.events) > limits.TRACK_EVENTS
        ]
        for track_id in full:
            self._shared.warn(f"channel {track_id}'s memory is full; forget it, or start a new cue")
        return played.without(full)

    def change(self, values: Values, track_ids: Sequence[str] | None, group: UndoGroup) -> None:
        """Change settings. Naming an unedited channel also loads that name's saved settings."""
        before = self.choices.kept
        super().change(values, track_ids, group)
        if name := " ".join(str(values.get("name", "")).split()):
            unset = (x for x in track_ids or () if before.strip(x) == before.defaults)
            self.apply_saved_settings(dict.fromkeys(unset if len(values) == 1 else (), name))

    def forget(self, track_id: str | None, group: UndoGroup) -> None:
        """Forget one channel's passes, or all, with any steering made without song position."""
        pairs = {
            (x.key, t.id) for x in self.passes for t in x.piece.tracks if track_id in (None, t.id)
        }
        passes = {}
        for timeline, music in self.choices.annotations.passes.items():
            if left := tuple(x for x in music.piece.tracks if track_id not in (None, x.id)):
                passes[timeline] = music._replace(piece=replace(music.piece, tracks=left))
        annotations = replace(self.choices.annotations, passes=passes).without(
            lambda timeline, key: timeline != SONG and (timeline not in passes or key == track_id)
        )
        forgotten = self.choices.forgotten | pairs
        self.record(self.choices._replace(forgotten=forgotten, annotations=annotations), group)

    def remove_channel(self, track_id: str, group: UndoGroup) -> None:
        """Drop a channel's name, settings and steering."""
        choices = self.choices
        played, kept = (
            replace(x, strips={key: strip for key, strip in x.strips.items() if key != track_id})
            for x in (choices.played, choices.kept)
        )
        annotations = choices.annotations.without(lambda _, key: key == track_id)
        self.record(choices._replace(played=played, kept=kept, annotations=annotations), group)

    @property
    def played_ids(self) -> frozenset[str]:
        """The channels that have remembered notes."""
        return frozenset(self._latest)

    def direction_of(self, music: Music, is_saved: bool = False) -> Direction:
        """Return the settings and steering for `music`, with examples if imitation is on."""
        direction = super().direction_of(music, is_saved)
        others = self.examples(but=music.key) if direction.imitates else ()
        return replace(direction, examples=others) if others else direction

    def examples(self, but: str | None = None) -> tuple[Example, ...]:
        """Return the user's own curves to imitate, except those in the music with key `but`."""
        everything = self.all_music()
        if self.current_pass and but is None:
            everything.insert(0, music_of(self.current_pass))
        known, found = self._examples, []
        self._examples = {
            key: x for key, x in known.items() if but or any(key == y.key for y in everything)
        }
        for music in everything:
            given = music.piece, super().direction_of(music)
            if known.get(music.key, [None])[0] != given:
                self._examples[music.key] = given, examples_of(*given)
            found += self._examples[music.key][1]
        # A lap is also a part of its pass, and the music's own examples are found with it.
        own = self._examples[but][1] if but in self._examples else ()
        return tuple(x for x in dict.fromkeys(found) if x not in own)[: limits.EXAMPLES]

    def all_music(self) -> list[Music]:
        """Return the song, the followed laps, the latest passes outside it and the shown music."""
        followed = (music_of(each.lap) for each in self.followed)
        latest = (music_of(each) for each in self._latest.values() if not each.in_song)
        return list(
            {x.key: x for x in (Music(self.song.piece), *followed, *latest, self.music)}.values()
        )

    def needs_curves(self, music: Music) -> bool:
        """Return whether the curves of `music` could be played from memory, or are being viewed."""
        if music.key == SONG or any(each.lap.key == music.key for each in self.followed):
            strip = self.choices.played.strip
            if any(strip(track.id).memory for track in music.piece.tracks):
                return True
        return music.key == self.music.key and self.viewers > 0

    def _find_pass(self, key: str) -> Pass | None:
        """Return the pass or lap in use that has that key, or None."""
        found = (lap for x in self._in_use if key.startswith(x.key) for lap in (x, *x.laps))
        return next((each for each in found if each.key == key), None)

    def find(self, key: str) -> Music:
        """Return the music with that key, or raise UserError if it is gone."""
        played = self._find_pass(key)
        return music_of(played) if played and key != self.music.key else super().find(key)

    def last_played(self, track_id: str) -> Music:
        """Return a channel's latest pass, or the song if that pass is part of it."""
        if (played := self._latest.get(track_id)) is None:
            raise UserError(f"nothing has been played on channel {track_id}; play it first")
        return Music(self.song.piece) if played.in_song else music_of(played)

    def music_to_steer(self, track_id: str | None) -> Music:
        """Return the music that a channel's steering is for."""
        has_own = track_id in self._latest and not (self._chosen or self.song.keys)
        return self.last_played(track_id) if track_id and has_own else self.music

    def choose(self, key: str | None) -> None:
        """Show and commit one pass or lap alone, until the next is played. None is the default."""
        self._chosen = self._find_pass(key) if key else None
        self.refresh()

    def view(self) -> View:
        """Return what the score view shows of the recorded passes."""
        view = super().view()
        return view._replace(origin="One pass", is_one_pass=True) if self._chosen else view

    def recent_passes(self) -> list[PassListItem]:
        """List the passes and their laps for the panel, the newest first."""

        def listed(played: Pass, words: str, laps: list[PassListItem]) -> PassListItem:
            count = sum(len(track.notes) for track in played.piece.tracks)
            words = f"{words} · {count} note{'s' * (count != 1)}"
            return PassListItem(played.key, words, played is self._chosen, laps)

        def described(played: Pass) -> str:
            """Return a pass's label: when it was played, its bars or length, and its channels."""
            when = time.strftime("%a %H:%M:%S", time.localtime(played.played_at))
            lines = played.piece.tempo.bar_lines
            first, last = (
                len(lines(at)) - 1 for at in (played.span[0], played.piece.end_beats - 0.1)
            )
            length_s = float(played.piece.tempo.seconds(played.piece.end_beats))
            minutes, seconds = divmod(round(length_s), 60)
            bars = f"bars {first} to {max(first, last)}"
            where = bars if played.in_song else f"{minutes}:{seconds:02}"
            tracks = self.choices.played.named(played.piece).tracks
            names = [track.name for track in tracks if len(track.notes)]
            who = ", ".join(names) if len(names) <= 2 else f"{len(names)} channels"
            return f"{when if played.played_at else 'Earlier'} · {where} · {who}"

        return [
            listed(x, described(x), [listed(lap, f"Lap {n}", []) for n, lap in laps])
            for x in reversed(self._in_use)
            for laps in [list(enumerate(x.laps, 1)) if x.lap_starts else []]
        ]

    def committed(self, track_id: str | None, with_notes: bool) -> bytes:
        """Return a MIDI file of one channel or of all: the chosen pass, or else the default."""

        def performed(music: Music, ids: Collection[str]) -> tuple[Piece, Performance]:
            """Return the requested tracks among `ids` as a piece, with the music's performance."""
            tracks = tuple(
                x for x in music.piece.tracks if x.id in ids and track_id in (None, x.id)
            )
            performance = self.curves(music).performance if tracks else Performance()
            return replace(music.piece, tracks=tracks), performance

        first, latest = self.music if self._chosen else Music(self.song.piece), self._latest
        free = [x for x in self._in_use if x in latest.values() and not (x.in_song or self._chosen)]
        passes = [performed(music_of(x), [k for k in latest if latest[k] is x]) for x in free]
        whole = performed(first, [track.id for track in first.piece.tracks])
        piece, performance = joined(whole, [each for each in passes if each[0].tracks])
        if not piece.tracks:
            raise UserError("nothing is remembered there; play it, with Remember passes on")
        named = self.choices.played.named(piece)
        if not with_notes and (words := lost_velocities(named, performance)):
            self._shared.warn(words)
        return self._export(piece, self.choices.played, performance, Excerpt(None, with_notes))

    # Settings that only the live cue has

    @property
    def lookahead(self) -> Lookahead:
        """Return the look-ahead from the command line, or else the cue, or else the model."""
        usual = Lookahead(1, "bars") if self.model_file.needs_bars else Lookahead()
        return self.flags.lookahead or self._cue.lookahead or usual

    def set_lookahead(self, lookahead: Lookahead | None) -> None:
        self._cue, self.flags.lookahead = replace(self._cue, lookahead=lookahead), None

    @property
    def is_sent_early(self) -> bool:
        """Whether the host sends its tracks early by the look-ahead."""
        flag = self.flags.is_sent_early
        return self._cue.is_sent_early if flag is None else flag

    def set_sent_early(self, is_on: bool) -> None:
        self._cue, self.flags.is_sent_early = replace(self._cue, is_sent_early=is_on), None

    @property
    def ports(self) -> PortChoice:
        return self._cue.ports._replace(**self.flags.ports)

    def set_ports(self, ports: PortChoice) -> None:
        """Store in the cue what differs from the present ports, and drop the flags for that."""
        before = self.ports._asdict()
        fields = {name: x for name, x in ports._asdict().items() if x != before[name]}
        self._cue = replace(self._cue, ports=self._cue.ports._replace(**fields))
        self.flags.ports = {name: x for name, x in self.flags.ports.items() if name not in fields}

    def cue(self) -> Cue:
        """Return the cue with the passes that are to be saved."""
        return replace(self._cue, passes=choosing.in_use(self.passes, self.choices.forgotten, ()))

    @property
    def has_notes_to_save(self) -> bool:
        return bool(self._to_save(self.cue()).passes)

    def _to_save(self, cue: Cue) -> Cue:
        """Return the cue with the pass in progress, and without the curves that it outdates."""
        if not (played := choosing.in_use([self._unfinished] if self._unfinished else [], (), ())):
            return cue
        key, outdated = played[0].key, SONG if played[0].in_song else None
        curves = {x: made for x, made in cue.curves.items() if x != outdated and key not in x}
        return replace(
            cue, passes=(*(x for x in cue.passes if x.key != key), *played), curves=curves
        )
