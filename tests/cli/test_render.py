import subprocess
import sys
import wave

import mido
import numpy as np
import pytest
import soundfile

from hairpin.bridge.launch import hairpin_command
from hairpin.bridge.service.cues.by_name import keep_for_names
from hairpin.model.files import smf
from hairpin.model.files.song import Song
from hairpin.model.music.notes import Note, end_of, shifted
from hairpin.model.music.strip import Strip
from support.cues import ODE, marker, midi_track, write_song
from support.material import (
    DATA,
    PLAIN_FONT,
    TUNE,
    assert_well_behaved,
    controller_in,
    melody,
    needs_data,
    notes_in,
    songs,
    write_midi,
)
from support.scores import whole_note, words, xml

WHEEL = [(0.5 * step, 30 + 4 * step) for step in range(12)]


def others(path, controllers=(1, 11)):
    """Every event but the driven controllers', and each track's end."""
    return [
        [
            e
            for e in track
            if not (e[1][0] >> 4 == 0xB and e[1][1] in controllers) and e[1] != b"\xff\x2f"
        ]
        for track in smf.read_file(path).tracks
    ]


def curve_of(path, number=1, channel=0, track=None):
    return controller_in(Song.read(path), number, channel, track)


def ensemble(path, *tracks, conductor=()):
    """Each track is a name, a channel, a program or None, and controls."""
    made = (
        midi_track(
            name,
            melody(n),
            channel,
            controls,
            [bytes((0xC0 | channel, program))] if program else [],
        )
        for n, (name, channel, program, controls) in enumerate(tracks)
    )
    return write_song(path, *made, conductor=conductor)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.mid"


@pytest.fixture
def tune(tmp_path):
    return write_midi(tmp_path / "tune.mid", shifted(TUNE[:22], 4))


@pytest.mark.parametrize("model", ["default", "paper"])
def test_a_curve_reaches_its_range_and_all_else_is_intact(hairpin, tune, out, model):
    flags = ["--min", 20, "--max", 110, "--cc", "1,11", "--model", model]
    hairpin("render", tune, "-o", out, *flags, "--plot", out.with_suffix(".png"))
    curve = curve_of(out)
    assert (curve.values.min(), curve.values.max()) == (20, 110)
    assert (curve.values == curve_of(out, 11).values).all()
    assert_well_behaved(curve, notes_in(Song.read(tune)))
    assert others(out) == others(tune)
    assert mido.MidiFile(out).length == pytest.approx(mido.MidiFile(tune).length)
    assert out.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_curve_only_starts_at_bar_one(hairpin, tune, out):
    hairpin("render", tune, "-o", out, "--curve-only")
    assert (
        not Song.read(out).piece.tracks
        and curve_of(out).times_s[0] == 0
        and curve_of(out).times_s[1] >= 4
    )


def test_what_cannot_swell_and_the_users_curve_are_left_alone(hairpin, tmp_path, out):
    tracks = [("Piano", 0, None, {}), ("", 9, None, {}), ("Celli", 2, None, {1: WHEEL})]
    source = ensemble(tmp_path / "in.mid", *tracks, ("Horn", 3, None, {1: [(0, 127)]}))
    said = hairpin("render", source, "-o", out)
    assert said.count("left alone") == 3 and "--guide" in said and "--fill" in said
    assert [len(curve_of(out, 1, channel)) for channel in (0, 9, 2)] == [0, 0, len(WHEEL)]
    assert len(curve_of(out, 1, 3)) > 20 and curve_of(out, 1, 3).values.mean() > 105
    hairpin("render", source, "-o", out, "--track", "piano", "--track", 4, "--replace")
    assert [len(curve_of(out, 1, channel)) > 20 for channel in (0, 2, 3)] == [True, True, False]


def test_general_midi_gets_expression_and_a_shared_channel_one_curve(hairpin, tmp_path, out):
    source = ensemble(
        tmp_path / "in.mid", ("a", 0, 40, {1: WHEEL}), ("b", 0, 40, {}), ("c", 1, 73, {})
    )
    assert "CC 11 is used" in hairpin("render", source, "-o", out)
    assert others(out, (11,)) == others(source, ())
    assert (np.diff(curve_of(out, 11).times_s) > 0.009).all() and len(curve_of(out, 11, 1)) > 20


@pytest.mark.parametrize("by", ["marker", "controller"])
def test_sections_change_the_range(hairpin, tmp_path, out, by):
    markers = [marker(5, "Mood = Tense, min=90 max=120")] * (by == "marker")
    controls = {} if markers else {102: [(5, 17)], 103: [(5, 90)], 104: [(5, 120)]}
    source = ensemble(tmp_path / "in.mid", ("Horn", 0, None, controls), conductor=markers)
    hairpin("render", source, "-o", out, "--min", 10, "--max", 95)
    curve = curve_of(out)
    before = curve.values[curve.times_s < 5]
    after = np.append(curve.held_at([5]), curve.values[curve.times_s >= 5])
    assert (before.min(), after.min(), after.max()) == (10, 90, 120) and before.max() <= 95


NOTES = "00 903c50 8740 803c00 00 913e50 00 904050 8740 813e00 00 904000"
ODD_EVENTS = {
    "a key of eight sharps": "00 ff5902 0800",
    "an empty meta event": "00 ff5100 00 ff5800 00 ff0300",
    "an unknown meta event after a delay": "60 ff6001 05",
    "system-exclusive": "00 f0037d01f7 10 f0017d 10 f70201f7",
    "a stray note-off, and a pitch over itself": "00 804500 00 903c40 10 3c41 10 803c00",
}


def raw_file(events, division="01e0"):
    body = bytes.fromhex(f"{events} {NOTES} 00 ff2f00")
    return bytes.fromhex(f"4d546864 00000006 0000 0001 {division} 4d54726b {len(body):08x}") + body


@pytest.mark.parametrize("division", ["01e0", "e728"])  # ticks a quarter, and SMPTE
@pytest.mark.parametrize("name", ODD_EVENTS)
def test_odd_events_are_kept_at_their_ticks(hairpin, tmp_path, out, name, division):
    (source := tmp_path / "odd.mid").write_bytes(raw_file(ODD_EVENTS[name], division))
    hairpin("render", source, "-o", out)
    assert others(out) == others(source) and smf.read_file(out).division == int(division, 16)
    assert len(curve_of(out)) > 5 and len(curve_of(out, channel=1)) > 5
    if "unknown" in name:
        assert others(out)[0][:2] == [(0x60, b"\xff\x60\x05"), (0x60, b"\x90\x3c\x50")]


def test_a_template_on_one_channel_gets_a_curve_a_track_and_keeps_all_else(hairpin, tmp_path, out):
    switches = [Note(8 * phrase, 0.1, 12 + phrase, 100) for phrase in range(4)]
    controls = {7: [(0, 100)], 64: [(25, 127), (25.4, 0)]}
    tracks = [
        midi_track(name, sorted(notes + switches), 0, controls) for name, notes in ODE.items()
    ]
    source = write_song(tmp_path / "in.mid", *tracks, midi_track("Harp", melody(1)))
    hairpin("render", source, "-o", out, "--library", "spitfire", "--plot", out.with_suffix(".svg"))
    curves = [tuple(curve_of(out, track=index).values) for index in range(1, 11)]
    assert len(set(curves)) == 10 and min(map(len, curves[:9])) > 20 and not curves[9]
    assert others(out, (1, 11, 21)) == others(source, ())


def test_replacing_on_one_track_keeps_the_curve_of_another_on_its_channel(hairpin, tmp_path, out):
    source = ensemble(tmp_path / "in.mid", ("Violins", 0, None, {1: WHEEL}), ("Horns", 0, None, {}))
    for flags in (["--track", "Horns", "--replace"], []):
        hairpin("render", source, "-o", out, *flags)
        assert curve_of(out, track=1).values.tolist() == [value for _, value in WHEEL]
        assert len(curve_of(out, track=2)) > 20


def test_an_instrument_for_the_whole_file_leaves_its_piano_alone(hairpin, tmp_path, out):
    source = ensemble(tmp_path / "in.mid", ("Piano", 0, None, {}), ("Lead", 1, None, {}))
    said = hairpin("render", source, "-o", out, "--instrument", "cello")
    assert "'Lead', channel 2: string_cello" in said and not len(curve_of(out))


def test_the_markers_that_were_obeyed_are_listed_and_a_bad_one_is_named(hairpin, tmp_path, out):
    texts = "pp", "F", "Max: 2 shots fired", "mood=tens", "cresc."
    markers = [marker(2 * bar, text) for bar, text in enumerate(texts)]
    source = ensemble(tmp_path / "in.mid", ("Horn", 0, None, {}), conductor=markers)
    lines = hairpin("render", source, "-o", out).splitlines()
    assert [x.strip() for x in lines if "obeyed" in x] == [
        "obeyed in bar 1: pp",
        "obeyed in bar 5: cresc.",
    ]
    assert "did you mean tense" in lines[-1] and curve_of(out).values.max() > 30


@needs_data
def test_real_songs_and_odd_files_keep_their_names_and_every_other_event(hairpin, tmp_path):
    refused = ("test-empty-file.mid", "test-not-a-midi-file.mid")
    odd = [
        p for p in DATA.glob("odd-files/*.mid") if p.name not in refused and "-all-" not in p.name
    ]
    hairpin("render", *songs(), *odd, "-o", tmp_path / "done")
    for source in (*songs(), *odd):
        assert others(tmp_path / "done" / source.name) == others(source), source


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--mood", "angry"], "unknown mood"),
        (["--min", "90", "--max", "10"], "above max"),
        (["--model", "nothing"], "no model"),
        (["--track", "Tuba"], "no track"),
        (["--cue", "nothing"], "no cue"),
        (["--plot", "x.doc"], ".png"),
        (["--wobble"], "--help"),
    ],
)
def test_a_mistake_gets_one_line_and_no_file(hairpin, tune, out, flags, cause):
    hairpin("render", tune, "-o", out, *flags, fails=cause)
    assert not out.exists()


def test_bad_files_are_named_and_an_input_is_never_overwritten(hairpin, tmp_path, tune, out):
    before = tune.read_bytes()
    (tmp_path / "link.mid").symlink_to(tune)
    for target in (tune, tmp_path, tmp_path / "link.mid"):
        hairpin("render", tune, "-o", target, fails="never overwritten")
    for content, cause in (
        (b"RIFF", "not a MIDI"),
        (before[:60], "cut short"),
        (b"\0" * 2**25, "16 MB"),
    ):
        (tmp_path / "bad.mid").write_bytes(content)
        hairpin("render", tmp_path / "bad.mid", tune, "-o", tmp_path / "done", fails=cause)
    hairpin("render", tune, "-o", out, "--model", tune, fails="not a Hairpin model")
    assert tune.read_bytes() == before and (tmp_path / "done" / tune.name).exists()


def test_loudness_follows_the_curve(hairpin, tmp_path, out):
    notes = [Note(0, 8, 69, 90)]
    source = write_midi(tmp_path / "in.mid", notes, name="Oboe")
    hairpin(
        "render",
        source,
        "-o",
        out,
        "--audio",
        tmp_path / "a.wav",
        "--min",
        20,
        "--max",
        127,
        "--soundfont",
        PLAIN_FONT,
    )
    times_s, decibels = np.arange(0.4, end_of(notes) - 0.2, 0.1), []
    for name in ("a.wav", "a-without.wav"):
        with wave.open(str(tmp_path / name)) as sound:
            rate, samples = sound.getframerate(), np.frombuffer(sound.readframes(10**7), "<i2")[::2]
        windows = (samples[int((t - 0.05) * rate) : int((t + 0.05) * rate)] for t in times_s)
        decibels.append([20 * np.log10(window.std()) for window in windows])
    gain = np.subtract(*decibels)  # the sample fades by itself, in both
    assert np.corrcoef(gain, np.log(curve_of(out).held_at(times_s)))[0, 1] > 0.95
    assert np.ptp(gain) > 10


def test_the_sound_of_a_wide_template_holds_every_track(hairpin, tmp_path, out):
    """Each plays in a second of its own, and all are on channel 1."""
    tracks = (midi_track(f"Oboe {n}", [Note(n, 0.5, 69, 90)]) for n in range(18))
    hairpin(
        "render",
        write_song(tmp_path / "in.mid", *tracks),
        "-o",
        out,
        "--audio",
        tmp_path / "a.flac",
    )
    sound, rate = soundfile.read(tmp_path / "a.flac")
    loudness = np.array(
        [sound[int((n + 0.1) * rate) : int((n + 0.4) * rate)].std() for n in range(18)]
    )
    assert loudness.min() > 0.2 * loudness.max() > 0


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *hairpin_command("--help")[1:]]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "render" in done.stdout and not {"torch", "numpy", "PyQt6"} & set(done.stderr.split())


@pytest.mark.parametrize("flags", [[], ["--curve-only"]])
def test_every_track_has_an_event_at_tick_0_so_that_logic_keeps_its_place(
    hairpin, tmp_path, out, flags
):
    late = shifted(melody(1), 8)
    path = write_song(tmp_path / "in.mid", midi_track("Oboe", late), midi_track("Harp", late, 1))
    hairpin("render", path, "-o", out, *flags)
    for track in smf.read_file(out).tracks[1:]:
        assert next(tick for tick, data in track if data[0] < smf.SYSEX) == 0


def test_settings_kept_by_track_name_apply_with_steered_and_only_then(hairpin, tmp_path):
    keep_for_names({"Oboe": Strip().changed({"min": 100, "max": 120})})
    song, out = write_song(tmp_path / "new.mid", midi_track("Oboe", TUNE)), tmp_path / "out.mid"
    hairpin("render", song, "-o", out)
    assert curve_of(out).values.min() < 80
    hairpin("render", song, "-o", out, "--steered")
    assert curve_of(out).values.min() == 100


def test_the_report_names_the_texts_that_were_not_obeyed(hairpin, tmp_path):
    texts = "p dolce", "rubato", "F Horn", "non dim.", "rubato"
    (tmp_path / "a.musicxml").write_text(xml([words(text) + whole_note() for text in texts]))
    lines = hairpin("render", tmp_path / "a.musicxml", "-o", tmp_path / "a.mid").splitlines()
    assert [line.strip() for line in lines if "not obeyed" in line] == [
        "not obeyed in bars 2, 5: rubato",
        "not obeyed in bar 4: non dim.",
    ]


def test_hairpins_on_the_volume_controller_are_pointed_out(hairpin, tmp_path):
    def render(points, *flags):
        write_song(tmp_path / "a.mid", midi_track("Horn", [Note(0, 6, 60, 64)], 0, {7: points}))
        return hairpin("render", tmp_path / "a.mid", "-o", tmp_path / "b.mid", *flags)

    assert "--guide-cc" not in render([(0, 100)]) and "--guide-cc 7" in render(WHEEL)
    assert "--guide-cc" not in render(WHEEL, "--guide-cc", "7")
    piece = Song.read(tmp_path / "b.mid").piece
    soft, loud = piece.tracks[0].controller(1, piece.tempo).held_at([0.5, 5])
    assert loud > soft + 20
