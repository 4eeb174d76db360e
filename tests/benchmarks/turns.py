"""The longest turn of the note thread, in CPU time, at the moments when it has most to do."""

import time
from collections.abc import Iterator

import numpy as np

from hairpin.bridge.client import Client
from hairpin.bridge.common import limits
from hairpin.bridge.launch import PrivateBridge
from hairpin.bridge.service.passes.recording import channel_track
from hairpin.cli.benchmarks.report import BenchmarkRow
from hairpin.cli.benchmarks.scripts import ALL_LANES, JUMP, Message, RoundTrip, Script, play, timing
from hairpin.model.errors import UserError
from hairpin.model.music.piece import no_rows

from .teaching import RIDE, store_pass

_CHANNELS = 16 * limits.PORT_PAIRS
_GAP_S = 0.25  # between two notes of a channel
_TARGET_MS = 2


def _pitches(count: int) -> np.ndarray:
    """[notes, channels]. A longer piece begins as a shorter one does."""
    return np.random.default_rng(0).integers(55, 80, (count, _CHANNELS))


def _store(name: str, count: int, in_song: bool) -> None:
    starts, tracks = 2 * _GAP_S * np.arange(count), []
    for channel, pitches in enumerate(_pitches(count).T, 1):
        columns = np.broadcast_arrays(starts, 1.6 * _GAP_S, pitches, 80)
        events = RIDE if channel == 1 else no_rows()
        tracks.append(channel_track(channel, np.stack(columns, axis=1), events))
    store_pass(name, tracks, 2 * _GAP_S * count, in_song, limits.PORT_PAIRS)


def _chords(first: int, count: int, edited: int = -1) -> Script:
    """That part of the stored music, on every channel at once. One chord may be changed."""
    script: list[tuple[float, Message]] = []
    for index, chord in enumerate(_pitches(first + count)[first:].tolist()):
        for channel, pitch in enumerate(chord, 1):
            for after, velocity in ((0.0, 80), (0.8, 0)):
                message = "/note", pitch + (index == edited), velocity, channel
                script.append(((index + after) * _GAP_S, message))
    return script


def _open(client: Client, name: str) -> None:
    client.send("/cue", name)
    until_s = time.monotonic() + 120
    while ("/state", ["cue", name, 0]) not in client.receive(0.1):
        if time.monotonic() > until_s:
            raise UserError("the bridge that was measured opened no cue; run 'hairpin doctor'")


def longest_turns(flags: list[str], seconds: float) -> Iterator[BenchmarkRow]:
    count = max(round(seconds / 3 / _GAP_S), 8)
    song_s = 9 * seconds
    full = min(round(600 * seconds), limits.REMEMBERED_NOTES)
    _store("song", round(song_s / _GAP_S), in_song=True)
    _store("full", full, in_song=False)
    with PrivateBridge(*flags, *ALL_LANES, "--no-midi", "--cue", "song") as bridge:
        client = bridge.client

        def row(what: str, script: Script = ()) -> BenchmarkRow:
            play(script, [path := RoundTrip.by_osc(client)], tail_s=max(seconds / 4, 1))
            turn_ms = timing(client).longest_turn_ms
            result = f"{turn_ms:.2f} ms" + f"; {path.lost} lost" * bool(path.lost)
            measure = f"The note thread's longest turn, {_CHANNELS} channels: {what}"
            return BenchmarkRow(
                measure, result, f"{_TARGET_MS} ms", turn_ms <= _TARGET_MS and not path.lost
            )

        time.sleep(seconds / 2)  # the song's curves are being made
        timing(client)
        client.send("/tempo", 120)
        client.send("/play")
        laps = [
            (lap * count * _GAP_S + time_s, message)
            for lap in range(3)
            for time_s, message in [(0.0, JUMP), *_chords(0, count, edited=lap + 3)]
        ]
        yield row(f"jumps and edits in a song of {song_s:.0f} s", laps)
        client.send("/stop")
        _open(client, "full")
        client.send("/mood", "tense")
        yield row(f"opening and saving a cue of {full:,} notes a channel")
        yield row("chords against that memory, with no clock", _chords(full // 2, count))
