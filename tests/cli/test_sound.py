"""What `render --audio` sounds like, measured in the sound."""

import numpy as np
import pytest
import soundfile

from hairpin.model.files import synth
from hairpin.model.music.notes import Note
from support.cues import marker, midi_track, write_song
from support.material import PLAIN_FONT, line, melody

FONTS = pytest.mark.parametrize(
    "font", [[], ["--soundfont", PLAIN_FONT]], ids=["expressive", "plain"]
)


@pytest.fixture
def listen(hairpin, tmp_path):
    def listen(tracks, markers=(), flags=()):
        path = write_song(tmp_path / "in.mid", *tracks, conductor=markers)
        hairpin("render", path, "-o", tmp_path / "out.mid", "--audio", tmp_path / "a.wav", *flags)
        return soundfile.read(tmp_path / "a.wav")[0]

    return listen


def between(sound, from_s, to_s):
    return sound[round(from_s * synth.RATE) : round(to_s * synth.RATE)]


def decibels(sound):
    return 10 * np.log10((sound**2).mean())


def brightness(sound):
    """The spectrum's centroid, in octaves."""
    spectrum = np.abs(np.fft.rfft(sound.mean(axis=1) * np.hanning(len(sound)))) ** 2
    return np.log2(np.average(np.fft.rfftfreq(len(sound), 1 / synth.RATE), weights=spectrum))


def test_a_horn_from_pp_to_ff_grows_louder_and_brighter(listen):
    assert synth.find_font().is_expressive
    markers = marker(0, "pp"), marker(1.5, "cresc."), marker(6, "ff")
    sound = listen([midi_track("Horn", [Note(0, 9, 58, 80)])], markers)
    soft, loud = between(sound, 0.5, 1.5), between(sound, 6, 7)
    assert decibels(loud) - decibels(soft) >= 12 and brightness(loud) - brightness(soft) > 0.1


@FONTS
def test_a_loud_last_chord_holds(listen, font):
    voices = {"Trumpet": 72, "Horn": 64, "Trombone": 55}
    lines = {name: [*line([p - 2, p - 1], 1.0), Note(2, 5, p, 80)] for name, p in voices.items()}
    sound = listen([midi_track(*each) for each in lines.items()], [marker(0, "ff")], font)
    levels = [decibels(between(sound, at_s, at_s + 0.5)) for at_s in np.arange(2.3, 6.1, 0.5)]
    assert min(levels) > max(levels) - 3.5


@FONTS
def test_a_harp_keeps_its_balance_beside_a_shaped_part(listen, font):
    """The two play in turn. With no curve, the oboe plays by its velocities like the harp."""
    oboe = melody(1, 20)
    harp = [note._replace(start_s=note.start_s + 20) for note in oboe]
    tracks = midi_track("Oboe", oboe), midi_track("Harp", harp, 1)
    shaped, plain = (
        listen(tracks, [marker(0, "mf")], [*font, *x]) for x in ([], ["--track", "Harp"])
    )
    # In the second, the harp is the one with a curve, so its level is taken from the first.
    oboes = [decibels(between(sound, 0, 16)) for sound in (shaped, plain)]
    assert abs(oboes[0] - oboes[1]) < 3 and abs(oboes[0] - decibels(between(shaped, 20, 36))) < 12


def test_with_no_synthesizer_or_font_one_line_says_what_to_install(
    listen, hairpin, tmp_path, monkeypatch
):
    words = (
        "render",
        write_song(tmp_path / "a.mid", midi_track("Oboe", melody(1))),
        "-o",
        tmp_path / "b.mid",
    )
    (tmp_path / "VintageDreamsWaves-v2.sf2").write_bytes(b"RIFF\4\0\0\0sfbk")  # not General MIDI
    monkeypatch.setattr(synth, "_FONT_FOLDERS", (tmp_path,))
    hairpin(
        *words, "--audio", tmp_path / "a.wav", fails="no SoundFont was found; install the packages"
    )
    monkeypatch.setenv("PATH", "")
    hairpin(*words, "--audio", tmp_path / "a.wav", fails="FluidSynth is not installed; install the")
