"""Several ports read as one, by a reader that is often late."""

import random
from collections import deque
from itertools import islice
from types import SimpleNamespace

import pytest

from hairpin.bridge.common.midi import inlets
from hairpin.bridge.common.midi.inlets import Inlets


class Queue:
    """As RtMidi's, it gives each message with the gap since the one before."""

    def __init__(self, clock, times_s, gap_of):
        self._clock, self._times_s, self._gap_of = clock, deque(times_s), gap_of
        self._last_s = None

    def get_message(self):
        if not self._times_s or self._times_s[0] > self._clock.now_s:
            return None
        time_s = self._times_s.popleft()
        gap_s, self._last_s = time_s - (self._last_s or time_s), time_s
        return [0xF8], self._gap_of(gap_s)


def read_late(seed, monkeypatch, gap_of=float):
    """Returns (time, port) as sent, and as read with the time of reading."""
    draw, clock = random.Random(seed), SimpleNamespace(now_s=0.0)
    monkeypatch.setattr(inlets, "time", SimpleNamespace(perf_counter=lambda: clock.now_s))
    sent = [(step / 100, step % 3 if step < 9 else draw.randrange(3)) for step in range(1, 500)]
    ports = Inlets([Queue(clock, [t for t, p in sent if p == n], gap_of) for n in range(3)])
    read = []
    while len(read) < len(sent):
        is_stalled = clock.now_s > 0.1 and draw.random() < 0.005
        clock.now_s += draw.uniform(0, 1) if is_stalled else 0.001
        read += [(time_s, event.port, clock.now_s) for time_s, event in islice(ports.read(), 4)]
        if gap_of is float and len(read) < len(sent):
            assert ports.read_until_s <= sent[len(read)][0], "time ran ahead of an unread message"
    return sent, read


@pytest.mark.parametrize("seed", range(6))
def test_messages_keep_their_order_and_their_times(seed, monkeypatch):
    sent, read = read_late(seed, monkeypatch)
    assert [row[1] for row in read] == [port for _, port in sent]
    assert [row[0] for row in read] == pytest.approx([time_s for time_s, _ in sent], abs=0.0011)


@pytest.mark.parametrize("gap_s", [0, -5, 1e10])
def test_a_drivers_wrong_stamps_cost_no_more_than_a_stall(gap_s, monkeypatch):
    sent, read = read_late(0, monkeypatch, lambda _: gap_s)
    for port in range(3):
        times_s, dated = [t for t, p in sent if p == port], [x for x in read if x[1] == port]
        for time_s, (dated_s, _, read_s) in zip(times_s, dated, strict=True):
            assert time_s - 2 < dated_s <= read_s
