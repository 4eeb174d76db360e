"""Where in remembered music each channel is playing. One that knows its place tells the others."""

from collections import defaultdict, deque
from collections.abc import Callable

from ..clock.transport import Transport
from .follower import Follower
from .recognition import JITTER_S, Follow, FollowedNote, Place
from .remembered import SONG, FastTempoMap, Reference, Remembered

_GUESS_LASTS_S = 60.0  # through a rest, for finding the next entry
_POSITION_LASTS_S = 12.0  # and for steering what is not recognised


class Following:
    def __init__(self, transport: Transport, remembers: Callable[[int], bool]) -> None:
        self.references = {SONG: Reference(SONG)}
        self.pass_from_s = 0.0  # when the first notes of this pass came, or of its latest lap
        self._transport, self._remembers = transport, remembers
        self._known: dict[int, dict[str, Remembered]] = defaultdict(dict)  # by channel and key
        self._followers: dict[int, Follower] = defaultdict(Follower)
        self._joined: set[int] = set()  # the channels that know of this pass
        self._searches: deque[int] = deque()
        self._guess: tuple[str, FastTempoMap, Place] | None = (
            None  # where the ensemble's notes have led
        )

    def remember(self, key: str, channel: int, known: Remembered | None) -> None:
        self._known[channel].pop(key, None)
        self._known[channel] |= {key: known} if known else {}
        self._followers[channel].search_again()

    def begin_pass(self, from_s: float) -> None:
        """Each channel learns of it when it is next needed, so that a jump costs nothing."""
        self.pass_from_s, self._joined, self._guess = from_s, set(), None

    def go_on_after_rest(self, from_s: float) -> None:
        self.pass_from_s, self._joined = from_s, set()

    def _follower(self, channel: int) -> Follower:
        follower = self._followers[channel]
        if channel not in self._joined:
            self._joined.add(channel)
            for note in follower.begin_pass(self.pass_from_s):
                self.note_on(channel, note.start_s, note.pitch)
        return follower

    def note_on(self, channel: int, now_s: float, pitch: int) -> None:
        if not self._remembers(channel):
            return
        position, known = self._transport.position(now_s), self._known[channel]
        if position is None:
            self._go_round(now_s)
        follower, note = self._follower(channel), FollowedNote(now_s, pitch)
        follower.keep_up(now_s, known)
        if position is None:
            key, place = self._guessed(now_s, _GUESS_LASTS_S) or ("", None)
            follower.note_on(note, known.get(key), place, False)
            self._learn_from(follower)
        else:
            place = Place(now_s, position, 60 / self._transport.bpm)
            clock = self._transport.beats_at if self._transport.tempo_is_sent else None
            follower.note_on(note, known.get(SONG), place, True, clock)

    def _go_round(self, now_s: float) -> None:
        """Expect the top again when a note comes just as the lap that is followed is over."""
        if self._guess and (reference := self.references.get(self._guess[0])) and reference.lap_s:
            key, ruler, place = self._guess
            if abs(place.onward_s(now_s, ruler) - reference.lap_s) < 2 * JITTER_S:
                self.go_on_after_rest(now_s - JITTER_S)
                self._guess = key, ruler, Place(now_s, 0.0, place.beat_s)

    def note_off(self, channel: int, pitch: int | None) -> None:
        self._follower(channel).note_off(pitch)

    def _learn_from(self, follower: Follower) -> None:
        if (follow := follower.follow) and follow.is_trusted:
            self._guess = follow.known.key, follow.known.ruler, follow.place

    def _guessed(self, time_s: float, lasts_s: float) -> tuple[str, Place] | None:
        if self._guess is None or time_s - self._guess[2].time_s > lasts_s:
            return None
        key, ruler, place = self._guess
        beats = ruler.beats(place.onward_s(time_s, ruler))
        beat_s = place.beat_s * ruler.beat_s(beats + 1e-3) / ruler.beat_s(place.beats + 1e-3)
        return key, Place(time_s, beats, beat_s)

    def at(self, channel: int, now_s: float, heard_s: float) -> Follow | None:
        """Return the channel's trusted place. Call it often while the channel plays."""
        follower, known = self._follower(channel), self._known[channel]
        follower.keep_up(now_s, known)
        if follower.wants_search(now_s) and known and self._may_search(now_s):
            self._searches.append(channel)
        follow = follower.at(heard_s)
        if follow and (cut := follow.known.cut):
            is_cut = cut[0] <= follow.known.ruler.beats(follow.place_s(heard_s)) <= cut[1] + 1
            return None if is_cut else follow
        return follow

    def is_following(self, channel: int) -> bool:
        """Return whether the notes that arrive now are remembered ones."""
        return self._followers[channel].is_trusted

    def place_at(self, heard_s: float) -> tuple[Reference, float] | None:
        """Return the song and its position, or else the music and place that the notes show."""
        if (position := self._transport.position_at(heard_s)) is not None:
            return self.references[SONG], position
        guess = self._guessed(heard_s, _POSITION_LASTS_S)
        reference = self.references.get(guess[0]) if guess else None
        return (reference, guess[1].beats) if reference and guess else None

    def _may_search(self, now_s: float) -> bool:
        """The same notes elsewhere in the song would bring that place's steering with them."""
        is_steered = any(vars(self.references[SONG].steering).values())
        return self._transport.position(now_s) is None or not is_steered

    @property
    def has_searches(self) -> bool:
        return bool(self._searches)

    def search_next(self, now_s: float) -> None:
        channel, references = self._searches.popleft(), self.references
        known = (each for key, each in self._known[channel].items() if key in references)
        follower = self._follower(channel)
        follower.search(sorted(known, key=lambda each: -references[each.key].played_at))
        if self._transport.position(now_s) is None:
            self._learn_from(follower)
