"""Schedules the work of the live channels."""

import heapq
import math

from ....model.engine import LiveRequest
from .channel import Channel

_CHANNELS_PER_SLICE = 3
_REQUESTS_PER_SLICE = 4


class Scheduler:
    """Tracks which channels are active, when each is next due, and which need a model request."""

    def __init__(self) -> None:
        self.awake: dict[int, Channel] = {}  # those with something sounding or still to come
        self._due: list[tuple[float, int]] = []  # a heap
        self._to_request: dict[int, Channel] = {}  # the oldest first

    def wake(self, now_s: float, channel: Channel) -> None:
        """Schedule a channel now if it was idle, and queue its model request if it needs one."""
        if channel.needs_request:
            self._to_request[channel.number] = channel
        if channel.number not in self.awake:
            self.awake[channel.number] = channel
            heapq.heappush(self._due, (now_s, channel.number))

    @property
    def due_s(self) -> float:
        """Return when the next channel is due, or infinity if none is active."""
        return self._due[0][0] if self._due else math.inf

    def tick(self, now_s: float, heard_s: float) -> None:
        """Let a few of the channels that are due send their values, and drop those now idle."""
        for _ in range(_CHANNELS_PER_SLICE):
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
        return bool(self._to_request)

    def requests(self, now_s: float, heard_s: float) -> list[LiveRequest]:
        """Take a few of the pending model requests, the oldest first."""
        count = min(len(self._to_request), _REQUESTS_PER_SLICE)
        channels = [self._to_request.pop(next(iter(self._to_request))) for _ in range(count)]
        return [request for each in channels if (request := each.request(now_s, heard_s))]
