"""Sixteen channels through JACK for a long time, while the model process is killed five times.

Run it by hand: `python tests/soak.py [MINUTES]`. It prints what it saw, and fails on a lost note.
"""

import os
import sys
import tempfile
import time

import psutil

from support.jack import Jack
from support.live_bridge import LiveBridge
from support.material import melody, note_messages
from support.rig import still_sounding

ROUND_S, KILLS = 20, 5


def a_round(seed):
    """Half the channels repeat themselves, and half play something new."""
    lines = {n: melody(n if n % 2 else 100 * seed + n, 80, pace=0.5) for n in range(1, 17)}
    played = ([note for note in notes if note.end_s < ROUND_S - 1] for notes in lines.values())
    events = [event for n, notes in enumerate(played, 1) for event in note_messages(notes, n)]
    return sorted(events, key=lambda event: round(event[0], 6))


def main(minutes):
    rounds = round(minutes * 60 / ROUND_S)
    kills = {(2 * k + 1) * rounds // (2 * KILLS) for k in range(KILLS)}
    jack = Jack()
    jack.start()
    bridge = LiveBridge("--cue", "soak", midi=True)
    try:
        player, notes = jack.player(), 0
        for index in range(rounds):
            sent, began = a_round(index), time.perf_counter()
            player.send(0xFA)
            player.play(sent[:200])
            if index in kills:
                bridge.model_processes()[0].kill()
            player.play([(time_s - sent[199][0], data) for time_s, data in sent[200:]])
            player.listen(began + ROUND_S - time.perf_counter())
            player.send(0xFC)
            heard = [data for _, data in player.listen(0.2) if data[0] < 0xA0]
            assert heard == [data for _, data in sent] and not still_sounding(player.heard)
            notes += len(heard) // 2
            family = [psutil.Process(bridge.process.pid), *bridge.model_processes()]
            sizes = " + ".join(f"{each.memory_info().rss / 1e6:.0f}" for each in family)
            values = len(player.heard) - len(heard)
            print(f"round {index + 1}: {notes} notes back, {values} values, {sizes} MB", flush=True)
            player.heard.clear()
        print(f"none lost or stuck; {bridge.log.count('being restarted')} restarts")
    finally:
        bridge.close()
        jack.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HAIRPIN_HOME=home, JACK_DEFAULT_SERVER=f"hairpin-soak-{os.getpid()}")
        os.environ.update(JACK_NO_START_SERVER="1", JACK_NO_AUDIO_RESERVATION="1")
        main(float(sys.argv[1]) if sys.argv[1:] else 20)
