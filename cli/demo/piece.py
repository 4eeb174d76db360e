"""The Ode to Joy from Beethoven's Ninth Symphony (1824, public domain), plainly arranged.

The low strings begin alone, and each phrase adds players until all play.
"""

import re

from ...model.music.notes import Note

TITLE = "Beethoven: Ode to Joy"
BPM = 120

# A pitch and its length in sixteenths; `-` is a rest. Each phrase is four bars.
_OPENING = "F#3:8 G3:4 A3:4  A3:4 G3:4 F#3:4 E3:4  D3:8 E3:4 F#3:4"
_QUESTION, _ANSWER = f"{_OPENING}  F#3:6 E3:2 E3:6 -:2", f"{_OPENING}  E3:6 D3:2 D3:6 -:2"
_MIDDLE = (
    "E3:8 F#3:4 D3:4  E3:4 F#3:2 G3:2 F#3:4 D3:4  E3:4 F#3:2 G3:2 F#3:4 E3:4  D3:4 E3:4 A2:6 -:2"
)
_CLOSE = f"{_OPENING}  E3:6 D3:2 D3:16"
_TACET = "-:64"
_BASS = (
    "D2:16  A1:16  B1:8 G1:4 D2:4  A1:8 D2:6 -:2",
    "A1:8 D2:8  A1:8 D2:8  A1:8 A#1:8  B1:4 G#1:4 A1:6 -:2",
    "D2:4 D2:4 D2:4 D2:4  A1:4 A1:4 A1:4 A1:4  B1:4 B1:4 A1:4 D2:4  A1:4 A1:4 D2:16",
)
_THIRDS = (
    "D4:8 E4:4 F#4:4  E4:8 D4:4 C#4:4  B3:8 B3:4 D4:4  C#4:8 A3:6 -:2",
    "C#4:8 D4:8  C#4:8 D4:8  C#4:16  B3:8 C#4:6 -:2",
    "D4:8 E4:4 F#4:4  E4:4 E4:4 D4:4 C#4:4  B3:8 C#4:4 D4:4  C#4:8 D4:16",
)
_FIFTHS = (
    "A3:16  A3:16  A3:8 F#3:8  F#3:4 E3:4 E3:6 -:2",
    "A3:16  A3:16  F#3:8 A3:8  A3:6 A3:2 A3:16",
)
# Each part's four phrases, and the octaves by which each is raised.
_PARTS = {
    "Flutes": ((_TACET, 0), (_TACET, 0), (_TACET, 0), (_CLOSE, 3)),
    "Oboes": ((_TACET, 0), (_TACET, 0), (_THIRDS[1], 1), (_THIRDS[2], 1)),
    "Horns": ((_TACET, 0), (_TACET, 0), (_FIFTHS[0], 0), (_FIFTHS[1], 1)),
    "Trumpets": ((_TACET, 0), (_TACET, 0), (_TACET, 0), (_CLOSE, 2)),
    "Trombones": ((_TACET, 0), (_TACET, 0), (_TACET, 0), (_FIFTHS[1], 0)),
    "Violins": ((_TACET, 0), (_ANSWER, 1), (_MIDDLE, 2), (_CLOSE, 2)),
    "Violas": ((_TACET, 0), (_THIRDS[0], 0), (_THIRDS[1], 0), (_THIRDS[2], 0)),
    "Celli": ((_QUESTION, 0), (_BASS[0], 1), (_BASS[1], 1), (_BASS[2], 1)),
    "Basses": ((_QUESTION, -1), (_TACET, 0), (_BASS[1], 0), (_BASS[2], 0)),
}
_SEMITONES = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11, "#": 1, "b": -1, "": 0}


def notes_of(text: str, bpm: float, start_s: float = 0.0, octaves: int = 0) -> list[Note]:
    """Parse text such as "F#3:8 -:2" (pitch:sixteenths) into notes, raised by `octaves`.

    Every velocity is the same, so all the dynamics that are heard are Hairpin's.
    """
    notes = []
    for letter, sign, octave, sixteenths in re.findall(r"([A-G-])([#b]?)(\d?):(\d+)", text):
        length_s = int(sixteenths) * 15 / bpm
        if letter != "-":
            pitch = 12 * (int(octave) + octaves + 1) + _SEMITONES[letter] + _SEMITONES[sign]
            notes.append(Note(start_s, length_s - 0.01, pitch, 80))
        start_s += length_s
    return notes


def parts() -> dict[str, list[Note]]:
    """Return the demo piece's notes, by the name of the part."""
    phrase_s = 16 * 60 / BPM
    return {
        name: [
            note
            for index, (text, octaves) in enumerate(phrases)
            for note in notes_of(text, BPM, index * phrase_s, octaves)
        ]
        for name, phrases in _PARTS.items()
    }
