"""Reads a score's tempo marks, in quarter notes a minute."""

import re
from xml.etree.ElementTree import Element

DEFAULT_BPM = 100.0
_BEATS = {"breve": 8, "whole": 4, "half": 2, "quarter": 1, "eighth": 0.5, "16th": 0.25}
_WORDS = {
    "grave": 40,
    "largo": 50,
    "lento": 54,
    "larghetto": 62,
    "adagio": 66,
    "andante": 84,
    "andantino": 90,
    "moderato": 104,
    "allegretto": 114,
    "allegro": 132,
    "vivace": 156,
    "presto": 176,
    "prestissimo": 196,
}


def stated_bpm(direction: Element) -> float:
    """Return a direction's playback tempo or metronome mark, in quarters a minute, or else 0."""
    for sound in direction.iter("sound"):
        if sound.get("tempo"):
            return float(sound.get("tempo", 0))
    for mark in direction.iter("metronome"):
        beats = re.search(r"\d+(\.\d+)?", mark.findtext("per-minute") or "")  # as in "c. 60-66"
        if beats and (unit := _BEATS.get(mark.findtext("beat-unit") or "")):
            return float(beats[0]) * unit * (2 - 0.5 ** len(mark.findall("beat-unit-dot")))
    return 0.0


def usual_bpm(words: str) -> float:
    """Return the usual tempo for lower-case words such as `allegro con brio`, or else 0."""
    return _WORDS.get(re.split(r"\W", words, maxsplit=1)[0], 0)
