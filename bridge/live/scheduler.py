"""Which channels are awake, when each is next due, and which have news for the model."""

import heapq
import math

from ...model.engine import LiveRequest
from .channel import Channel

_CHANNELS_A_SLICE = 3
_REQUESTS_A_SLICE = 4


class Scheduler:
    def __init__(self) -> None:
        self.awake: dict[int, Channel] = {}  # those with something sounding or still to come
        self._due: list[tuple[float, int]] = []  # a heap
        self._news: dict[int, Channel] = {}  # the oldest first

    def wake(self, now_s: float, channel: Channel) -> None:
        if channel.is_news:
            self._news[channel.number] = channel
        if channel.number not in self.awake:
            self.awake[channel.number] = channel
            heapq.heappush(self._due, (now_s, channel.number))

    @property
    def due_s(self) -> float:
        return self._due[0][0] if self._due else math.inf

    def tick(self, now_s: float, heard_s: float) -> None:
        """Lets a few of the channels that are due send their values."""
        for _ in range(_CHANNELS_A_SLICE):
            if self.due_s > now_s:
                return
            channel = self.awake[heapq.heappop(self._due)[1]]
            if (due_s := channel.tick(now_s, heard_s)) is None:
                del self.awake[channel.number]
            else:
                heapq.heappush(self._due, (due_s, channel.number))
                self.wake(now_s, channel)

    @property
    def has_requests(self) -> bool:
        return bool(self._news)

    def requests(self, now_s: float, heard_s: float) -> list[LiveRequest]:
        """A few of them: there are more for as long as `has_requests` says so."""
        count = min(len(self._news), _REQUESTS_A_SLICE)
        channels = [self._news.pop(next(iter(self._news))) for _ in range(count)]
        return [request for each in channels if (request := each.request(now_s, heard_s))]
