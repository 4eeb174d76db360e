"""Tracks where in remembered music each channel is playing."""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

from ....model.music.steering import Steering
from ....model.revision.music import SONG
from ...common.clock.transport import Transport
from ...common.memory.recognition import JITTER_S, FollowedNote, Place
from ...common.memory.remembered import FastTempoMap, Reference, Remembered
from .follower import Follower
from .position_check import PositionCheck

_GUESS_LASTS_S = 60.0  # through a rest, for finding the next entry
_POSITION_LASTS_S = 12.0  # and for steering what is not recognised


class Recalled(NamedTuple):
    """The remembered track that a channel is playing, and where it is in it."""

    known: Remembered
    place_s: float
    speed: float
    has_new_velocities: bool  # on any channel, since each has a say in the others' level


class Following:
    """The remembered music and each channel's follower. One that finds its place tells the rest."""

    def __init__(
        self, transport: Transport, remembers: Callable[[int], bool], lead_s: Callable[[], float]
    ) -> None:
        """`lead_s` gives how long before their places the notes arrive, when they are sent early.

        Notes come here at their places. A `heard_s`, and the two times below, are of arrival.
        """
        self.references = {SONG: Reference(SONG)}
        self.pass_from_s = self.lap_from_s = 0.0  # when the first notes of each came
        self.lead_s, self.position_check = lead_s, PositionCheck()
        self._transport, self._remembers = transport, remembers
        self._known: dict[int, dict[str, Remembered]] = defaultdict(dict)  # by channel and key
        self._followers: dict[int, Follower] = defaultdict(Follower)
        self._from_s = 0.0  # of this lap
        self._joined: set[int] = set()  # the channels that know of this lap
        self._changed: set[int] = set()  # those that play at other velocities than remembered
        self._searches: deque[int] = deque()
        # The key, tempo map and place that the ensemble's notes last matched.
        self._guess: tuple[str, FastTempoMap, Place] | None = None
        self._loop: tuple[str, float] | None = None  # a lap's key, and when it last began

    def remember(self, key: str, channel: int, known: Remembered | None) -> None:
        """Store one channel of the music with that key, or remove it if `known` is None."""
        self._known[channel].pop(key, None)
        self._known[channel] |= {key: known} if known else {}
        self._followers[channel].search_again()

    def expect_loop(self, key: str, began_s: float) -> None:
        """Take the service's finding that the lap with that key began again at that time."""
        self._loop = (key, began_s) if began_s >= self.pass_from_s else None

    def begin_pass(self, from_s: float) -> None:
        """Forget the place and start a pass. Followers reset lazily, so that a jump is cheap."""
        self.begin_lap(from_s)
        self.pass_from_s, self._guess, self._loop = self.lap_from_s, None, None

    def begin_lap(self, from_s: float) -> None:
        """Restart the followers from `from_s`, but keep the ensemble's guessed place."""
        self._from_s, self.lap_from_s, self._joined = from_s, from_s - self.lead_s(), set()
        self._changed.clear()

    def correction(self, channel: int, now_s: float, pitch: int) -> float:
        """Return the beats by which a note proves the host's song position wrong, or 0."""
        position, song = self._transport.position(now_s), self._known[channel].get(SONG)
        return self.position_check.correction(song, position, pitch) if position and song else 0.0

    def _follower(self, channel: int) -> Follower:
        """Return the channel's follower, first resetting it if a new pass or lap has begun."""
        follower = self._followers[channel]
        if channel not in self._joined:
            self._joined.add(channel)
            for note in follower.begin_pass(self._from_s):
                self.note_on(channel, note.start_s, note.pitch, note.velocity)
        return follower

    def note_on(self, channel: int, now_s: float, pitch: int, velocity: int) -> None:
        """Match a note against memory, at the song position or else the ensemble's guess."""
        if not self._remembers(channel):
            return
        position, known = self._transport.position(now_s), self._known[channel]
        if position is None:
            self._restart_at_loop(now_s)
        follower, note = self._follower(channel), FollowedNote(now_s, pitch, velocity)
        follower.refresh(now_s, known)
        if position is None:
            guess = self._place_in_loop(now_s, known) or self._guessed_place(now_s, _GUESS_LASTS_S)
            key, place = guess or ("", None)
            follower.note_on(note, known.get(key), place, False)
            self._share_place(follower)
        else:
            place = Place(now_s, position, 60 / self._transport.bpm)
            clock = self._transport.beats_at if self._transport.tempo_is_sent else None
            follower.note_on(note, known.get(SONG), place, True, clock)

    def _place_in_loop(
        self, now_s: float, known: dict[str, Remembered]
    ) -> tuple[str, Place] | None:
        """Return the looped lap's key and the place in it, until that time round is over."""
        if self._loop is None or not (lap := known.get(key := self._loop[0])):
            return None
        since_s, reference = now_s - self._loop[1], self.references.get(key)
        if not reference or since_s > (reference.lap_s or 0) - JITTER_S:
            return None
        beats = lap.tempo.beats(since_s)
        return key, Place(now_s, beats, lap.tempo.beat_s(beats + 1e-3))

    def _restart_at_loop(self, now_s: float) -> None:
        """Move the guessed place to the start, if a note comes just as the followed lap ends."""
        if self._guess and (reference := self.references.get(self._guess[0])) and reference.lap_s:
            key, tempo, place = self._guess
            if abs(place.projected_s(now_s, tempo) - reference.lap_s) < 2 * JITTER_S:
                self.begin_lap(now_s - JITTER_S)
                self._guess = key, tempo, Place(now_s, 0.0, place.beat_s)

    def note_off(self, channel: int, pitch: int | None) -> None:
        """Release the channel's note of that pitch, or all of its notes if `pitch` is None."""
        self._follower(channel).note_off(pitch)

    def _share_place(self, follower: Follower) -> None:
        """Make the follower's place the ensemble's guess, if it is trusted."""
        if (alignment := follower.alignment) and alignment.is_trusted:
            self._guess = alignment.known.key, alignment.known.tempo, alignment.place

    def _guessed_place(self, time_s: float, lasts_s: float) -> tuple[str, Place] | None:
        """Return the music's key and the guessed place at `time_s`, if not over `lasts_s` old."""
        if self._guess is None or time_s - self._guess[2].time_s > lasts_s:
            return None
        key, tempo, place = self._guess
        beats = tempo.beats(place.projected_s(time_s, tempo))
        beat_s = place.beat_s * tempo.beat_s(beats + 1e-3) / tempo.beat_s(place.beats + 1e-3)
        return key, Place(time_s, beats, beat_s)

    def at(self, channel: int, now_s: float, heard_s: float) -> Recalled | None:
        """Return the channel's place in memory, or None, and queue a search if it needs one.

        Call it often while the channel plays. It is None where a stop cut the recording short.
        """
        follower, known = self._follower(channel), self._known[channel]
        follower.refresh(now_s, known)
        if follower.wants_search(now_s) and known and self._may_search(now_s):
            self._searches.append(channel)
        placed_s = heard_s + self.lead_s() + 1e-9
        alignment = follower.at(placed_s)
        is_changed = alignment and follower.has_new_velocities(placed_s)
        self._changed.add(channel) if is_changed else self._changed.discard(channel)
        if alignment is None:
            return None
        track, place_s = alignment.known, alignment.place_s(placed_s)
        if track.cut and track.cut[0] <= track.tempo.beats(place_s) <= track.cut[1] + 1:
            return None
        return Recalled(track, place_s, alignment.speed, bool(self._changed))

    def is_following(self, channel: int) -> bool:
        """Return whether the notes that arrive now are remembered ones."""
        return self._followers[channel].is_trusted

    def place_at(self, heard_s: float) -> tuple[Reference, float] | None:
        """Return the music being played and the beat in it, from the song position or the notes."""
        placed_s = heard_s + self.lead_s()
        if (position := self._transport.position_at(placed_s)) is not None:
            return self.references[SONG], position
        guess = self._guessed_place(placed_s, _POSITION_LASTS_S)
        reference = self.references.get(guess[0]) if guess else None
        return (reference, guess[1].beats) if reference and guess else None

    def _may_search(self, now_s: float) -> bool:
        """Return whether to search by notes: not with a position in a song that has steering.

        The same notes elsewhere in the song would bring that place's steering with them.
        """
        is_steered = self.references[SONG].steering != Steering()
        return self._transport.position(now_s) is None or not is_steered

    @property
    def has_searches(self) -> bool:
        """Whether a channel is waiting to search for its place in remembered music."""
        return bool(self._searches)

    def search_next(self, now_s: float) -> None:
        """Run the oldest queued search for a channel's notes in memory, the newest music first."""
        channel, references = self._searches.popleft(), self.references
        known = (each for key, each in self._known[channel].items() if key in references)
        follower = self._follower(channel)
        follower.search(sorted(known, key=lambda each: -references[each.key].played_at))
        if self._transport.position(now_s) is None:
            self._share_place(follower)
