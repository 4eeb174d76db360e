"""Tracks where in remembered music each channel is playing."""

from collections import defaultdict, deque
from collections.abc import Callable

from ..clock.transport import Transport
from .follower import Follower
from .recognition import JITTER_S, FollowedNote, LiveAlignment, Place
from .remembered import SONG, FastTempoMap, Reference, Remembered

_GUESS_LASTS_S = 60.0  # through a rest, for finding the next entry
_POSITION_LASTS_S = 12.0  # and for steering what is not recognised


class Following:
    """The remembered music and each channel's follower. One that finds its place tells the rest."""

    def __init__(self, transport: Transport, remembers: Callable[[int], bool]) -> None:
        self.references = {SONG: Reference(SONG)}
        self.pass_from_s = 0.0  # when the first notes of this pass came, or of its latest lap
        self._transport, self._remembers = transport, remembers
        self._known: dict[int, dict[str, Remembered]] = defaultdict(dict)  # by channel and key
        self._followers: dict[int, Follower] = defaultdict(Follower)
        self._joined: set[int] = set()  # the channels that know of this pass
        self._searches: deque[int] = deque()
        # The key, tempo map and place that the ensemble's notes last matched.
        self._guess: tuple[str, FastTempoMap, Place] | None = None

    def remember(self, key: str, channel: int, known: Remembered | None) -> None:
        """Store one channel of the music with that key, or remove it if `known` is None."""
        self._known[channel].pop(key, None)
        self._known[channel] |= {key: known} if known else {}
        self._followers[channel].search_again()

    def begin_pass(self, from_s: float) -> None:
        """Forget the place and start a pass. Followers reset lazily, so that a jump is cheap."""
        self.pass_from_s, self._joined, self._guess = from_s, set(), None

    def begin_lap(self, from_s: float) -> None:
        """Restart the followers from `from_s`, but keep the ensemble's guessed place."""
        self.pass_from_s, self._joined = from_s, set()

    def _follower(self, channel: int) -> Follower:
        """Return the channel's follower, first resetting it if a new pass or lap has begun."""
        follower = self._followers[channel]
        if channel not in self._joined:
            self._joined.add(channel)
            for note in follower.begin_pass(self.pass_from_s):
                self.note_on(channel, note.start_s, note.pitch)
        return follower

    def note_on(self, channel: int, now_s: float, pitch: int) -> None:
        """Match a note against memory, at the song position or else the ensemble's guess."""
        if not self._remembers(channel):
            return
        position, known = self._transport.position(now_s), self._known[channel]
        if position is None:
            self._restart_at_loop(now_s)
        follower, note = self._follower(channel), FollowedNote(now_s, pitch)
        follower.refresh(now_s, known)
        if position is None:
            key, place = self._guessed_place(now_s, _GUESS_LASTS_S) or ("", None)
            follower.note_on(note, known.get(key), place, False)
            self._share_place(follower)
        else:
            place = Place(now_s, position, 60 / self._transport.bpm)
            clock = self._transport.beats_at if self._transport.tempo_is_sent else None
            follower.note_on(note, known.get(SONG), place, True, clock)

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

    def at(self, channel: int, now_s: float, heard_s: float) -> LiveAlignment | None:
        """Return the channel's trusted alignment, or None, and queue a search if it needs one.

        Call it often while the channel plays. It is None where a stop cut the recording short.
        """
        follower, known = self._follower(channel), self._known[channel]
        follower.refresh(now_s, known)
        if follower.wants_search(now_s) and known and self._may_search(now_s):
            self._searches.append(channel)
        alignment = follower.at(heard_s)
        if alignment and (cut := alignment.known.cut):
            is_cut = cut[0] <= alignment.known.tempo.beats(alignment.place_s(heard_s)) <= cut[1] + 1
            return None if is_cut else alignment
        return alignment

    def is_following(self, channel: int) -> bool:
        """Return whether the notes that arrive now are remembered ones."""
        return self._followers[channel].is_trusted

    def place_at(self, heard_s: float) -> tuple[Reference, float] | None:
        """Return the music being played and the beat in it, from the song position or the notes."""
        if (position := self._transport.position_at(heard_s)) is not None:
            return self.references[SONG], position
        guess = self._guessed_place(heard_s, _POSITION_LASTS_S)
        reference = self.references.get(guess[0]) if guess else None
        return (reference, guess[1].beats) if reference and guess else None

    def _may_search(self, now_s: float) -> bool:
        """Return whether to search by notes: not with a position in a song that has steering.

        The same notes elsewhere in the song would bring that place's steering with them.
        """
        is_steered = any(vars(self.references[SONG].steering).values())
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
