"""Unkind music under a host that loops, jumps and stops, at any tempo and look-ahead."""

import math
import random
from collections import defaultdict

import numpy as np
import pytest

from hairpin.bridge.common.clock.lookahead import Lookahead
from hairpin.bridge.common.midi import messages as midi
from hairpin.bridge.service.cues import format
from hairpin.bridge.service.passes.song import song_of
from hairpin.model.files import smf
from hairpin.model.files.song import Song
from hairpin.model.files.writing import file_of
from hairpin.model.folders import data_folder
from hairpin.model.music.notes import Note
from hairpin.model.music.steering import Steering
from support.material import TUNE, line, melody, needs_data, note_messages, reference_phrases
from support.rig import Rig, is_probe, still_sounding

LOOKAHEADS = ["0", "0", "20ms", "250ms", "500ms", "1beat", "1bar"]
BEATS = 16


def figure(draw, real=None):
    """Notes with beats for seconds."""
    pitch = draw.randrange(55, 80)
    notes = draw.choice(
        [
            real or [Note(2 * n.start_s, 2 * n.length_s - 0.02, *n[2:]) for n in TUNE],
            real or melody(draw.randrange(99), 30, rests=0.1),
            [n._replace(length_s=0.2) for n in line([pitch] * 64, 0.25)],  # sixteenths
            [n._replace(length_s=0.1) for n in line([pitch, pitch + 3] * 64, 0.125)],  # tremolo
            [n._replace(length_s=0.04) for n in line([pitch] * 256, 1 / 16)],  # roll
            [n._replace(length_s=0.45) for n in line([pitch, pitch + 7, pitch + 5] * 11, 0.5)],
            [Note(4 * bar, 3.9, pitch + bar + up, 70) for bar in range(4) for up in (0, 4, 7)],
        ]
    )
    return [note for note in notes if note.end_s < BEATS - 0.05]


def song(draw, real=None):
    """(beats, bytes) for three channels, with keyswitches, pedal, bends, programs and sysex."""
    events = [(0.0, b"\xf0\x7e\x7f\x09\x01\xf7")]
    for low in range(3):
        switches = [Note(at + 0.3, 0.1, draw.randrange(12, 18), 100) for at in range(0, BEATS, 5)]
        events += note_messages([*figure(draw, real), *switches], low + 1)
        for at in sorted(draw.sample(range(1, 8 * BEATS - 4), 12)):
            value = draw.randrange(1, 128)
            kind = draw.choice([(0xB0, 58, value), (0xB0, 7, value), (0xE0, 0, value), (0xC0, 40)])
            events.append((at / 8 + 0.03, bytes((kind[0] | low, *kind[1:]))))
        events += [(at, bytes((0xB0 | low, 64, x))) for at, x in ((2.03, 127), (3.53, 0))]
    return sorted(events, key=lambda event: round(event[0], 6))


class Host:
    """Plays as a DAW does, with clock, and ends its own notes at a jump or a stop."""

    def __init__(self, rig, events, bpms, has_clock=True):
        self.rig, self.events, self.bpms, self.has_clock = rig, events, bpms, has_clock
        self.sent = []
        self.stalls = {}  # by how many ticks have gone: for how long, in seconds
        self._ticks = self._owed_s = 0

    def wait(self, seconds):
        """After a stall it hurries until it is on time again."""
        self.rig.wait(max(seconds - self._owed_s, 1e-5 * bool(self._owed_s)))
        self._owed_s = max(self._owed_s - seconds, 0)

    def tick(self):
        self.transport(0xF8)
        self._ticks += 1
        self.rig.wait(stall_s := self.stalls.get(self._ticks, 0))
        self._owed_s += stall_s

    def send(self, data):
        self.sent.append((self.rig.now, data))
        self.rig.send(*data)

    def transport(self, *data):
        if self.has_clock:
            self.rig.send(*data)

    def play(self, from_beats, to_beats, is_running):
        self.transport(0xF2, *divmod(round(4 * from_beats), 128)[::-1])
        if not is_running:
            self.transport(0xFB)
        ticks = [(at / 24, None) for at in range(round(24 * from_beats), round(24 * to_beats))]
        span = [event for event in self.events if from_beats <= event[0] < to_beats]
        at, mark = from_beats, len(self.sent)
        for beats, data in sorted([*ticks, *span, (to_beats, b"")], key=lambda e: round(e[0], 6)):
            self.wait((beats - at) * 60 / self.bpms[int(at) // 4 % len(self.bpms)])
            at = beats
            if data is None:
                self.tick()
            elif data and not (midi.ends_note(data) and not self._is_down(data, mark)):
                self.send(data)
        for low, pitch in still_sounding(self.sent[mark:]).elements():
            self.send(bytes((0x80 | low, pitch[0], 0)))

    def _is_down(self, data, mark):
        same = [d for _, d in self.sent[mark:] if d[1:2] == data[1:2] and d[0] | 16 == data[0] | 16]
        return 2 * sum(map(midi.starts_note, same)) > len(same)

    def stop(self):
        for data in (b"\xe0\x00\x40", b"\xb1\x79\x00"):
            self.send(data)
        self.transport(0xFC)


def nothing_is_lost(seed, real=None):
    draw = random.Random(seed)
    rig = Rig(draw.choice(LOOKAHEADS), model=None, step_s=0.01, bypass=draw.random() < 0.3)
    host = Host(rig, song(draw, real), [draw.choice([60, 116, 120, 139, 200]) for _ in range(2)])
    spans, is_running = [(0, 8), (0, 8), (4, 12), (10, 16), (0, 3.25)], False
    stops = []
    host.stalls = {draw.randrange(800): draw.choice([0.05, 0.2, 0.6]) for _ in range(seed % 3 * 4)}
    for _ in range(4):
        host.play(*draw.choice(spans), is_running)
        if not (is_running := draw.random() < 0.7):
            host.stop()
            rig.wait(0.0149)
            stops.append((rig.core.delay.heard_s, rig.now))
            rig.wait(0.0002)
            rig.wait(draw.choice([0.01, 0.5]))
    rig.wait(4.5)

    assert not rig.warnings and not still_sounding(rig.out)

    def is_cut(time_s):
        return any(heard_s < time_s <= stop_s for heard_s, stop_s in stops)

    def is_release(data):
        return midi.ends_note(data) or data[1:] == b"\x40\x00"

    wanted = [d for t, d in host.sent if not (midi.starts_note(d) and is_cut(t))]
    out = [data for _, data in rig.passed()]
    if not stops or not rig.core.delay.lookahead.amount:
        assert [d for d in out if d[1:] != b"\x40\x00"] == [
            d for d in wanted if d[1:] != b"\x40\x00"
        ]
    assert [d for d in out if not is_release(d)] == [d for d in wanted if not is_release(d)]
    assert sum(map(midi.ends_note, out)) == sum(map(midi.starts_note, out))


@pytest.mark.parametrize("seed", range(16))
def test_every_message_comes_out_once_and_in_order(seed):
    nothing_is_lost(seed)


@needs_data
@pytest.mark.parametrize("seed", range(4))
def test_so_it_does_for_real_parts(seed):
    nothing_is_lost(100 + seed, reference_phrases(4)[seed])


def played_straight(piece, performance, tmp_path):
    """The committed file's messages, with their times."""
    (path := tmp_path / "commit.mid").write_bytes(smf.to_bytes(file_of(piece, performance)))
    read = Song.read(path)
    rows = [row for track in read.file.tracks for row in track if row[1][0] != smf.META]
    times_s = read.piece.tempo.seconds([tick / read.ticks_a_beat for tick, _ in rows])
    return sorted(
        zip(times_s.tolist(), (data for _, data in rows), strict=True), key=lambda e: e[0]
    )


def by_kind(events):
    """Those that set the same thing: one key, one controller, or the bend."""
    found = defaultdict(list)
    for time_s, data in events:
        key = (data[0] | 16, data[1]) if data[0] < 0xA0 else data[: 1 + (data[0] < 0xC0)]
        found[key].append((time_s, data))
    return found


def assert_the_same(committed, heard, within_s):
    committed, heard = by_kind(committed), by_kind(heard)
    assert committed.keys() == heard.keys()
    for key, events in heard.items():
        assert [data for _, data in committed[key]] == [data for _, data in events], key
        off_s = np.subtract(*([t for t, _ in each] for each in (committed[key], events)))
        assert np.abs(off_s).max() <= within_s, key


@pytest.mark.parametrize("seed", range(24))
def test_a_commit_holds_what_the_sampler_heard(seed, tmp_path):
    """Whatever was played before, in part or differently, the last whole pass is what counts."""
    draw = random.Random(seed)
    rig = Rig(draw.choice(["0", "300ms"]), model=None, step_s=0.01, is_sent_early=False)
    bpms = [draw.choice([72, 116, 140]) for _ in range(draw.choice([1, 4]))]
    host = Host(rig, song(draw), bpms)
    for _ in range(draw.randrange(3)):
        other = Host(
            rig, *draw.choice([(host.events, bpms), (song(draw), bpms), (song(draw), [90])])
        )
        other.play(*draw.choice([(0, 16), (4, 9.25), (8, 16)]), is_running=False)
        other.stop()
        rig.wait(1)
    began, rig.out[:] = rig.now + rig.core.delay.lookahead.amount / 1000, []
    host.play(0, BEATS + 2, is_running=False)
    heard = [(time_s - began, data) for time_s, data in rig.passed()]
    if seed % 2:  # and a part of it again
        host.play(*draw.choice([(0, 6.25), (5, 11), (12, 18)]), is_running=True)
    if seed % 2 or seed % 3:
        host.stop()
    rig.wait(0.1)
    assert_the_same(played_straight(*rig.committed(), tmp_path), heard, 0.05)
    assert_sound(rig)


@pytest.mark.parametrize("seed", [*range(6), 14, 16, 34, 100, 1006, 1252])
def test_so_it_does_with_no_clock(seed, tmp_path):
    draw = random.Random(seed)
    rig = Rig(model=None, step_s=0.01)
    events = [*song(draw), *note_messages(melody(seed, 20, pace=0.9), 4)]
    events = sorted((e for e in events if e[0] < BEATS), key=lambda event: round(event[0], 6))
    host = Host(rig, events, [draw.choice([72, 116, 140])], has_clock=False)
    heard = []
    for span in [(0, BEATS), (5, 12), (0, BEATS)][-1 - seed % 3 :]:
        began, rig.out[:] = rig.now, []
        host.play(*span, is_running=False)
        heard = [(t - began, data) for t, data in rig.passed()]
        rig.leave()
    assert_the_same(played_straight(*rig.committed(), tmp_path), heard, 0.02)


def assert_sound(rig):
    """The cue reads back whole, and gives the same song."""
    cue = rig.live.cue()
    data_folder().mkdir(exist_ok=True)
    (path := data_folder() / "sound").write_bytes(format.encoded(cue))
    back, _, damage = format.read(path)
    assert not damage
    assert song_of(back.passes).piece.digest == song_of(cue.passes).piece.digest
    for piece in (rig.piece, *(lap.piece for each in cue.passes for lap in each.laps)):
        for changes in (piece.tempo.tempos, piece.tempo.meters):
            assert changes[0][0] == 0 and np.diff([row[0] for row in changes]).min(initial=1) > 0
        assert all((x.notes[:, 0] >= 0).all() and (x.notes[:, 1] > 0).all() for x in piece.tracks)


def wander(seed, steps=25):
    """Returns the rig after a day of a restless user, with and without a transport."""
    draw = random.Random(seed)
    rig = Rig(draw.choice(LOOKAHEADS), model=None, step_s=0.02, fill=seed % 3 == 0)
    core = rig.core
    pieces = [song(draw) for _ in range(2)]
    pieces += [note_messages(melody(seed + n, 20, pace=0.9), 1 + n) for n in range(2)]

    def play():
        host = Host(
            rig, draw.choice(pieces), [draw.choice([120, 120, 150, 240])], draw.random() < 0.4
        )
        host.stalls = {draw.randrange(400): draw.choice([0.05, 0.2, 0.6, 5]) for _ in range(2)}
        for lap in range(draw.choice([1, 1, 1, 2, 4])):
            span = draw.choice([(0, 8), (0, 8), (0, 16), (4, 9.25), (10, 16), (3, 3.25)])
            host.play(*span, is_running=lap > 0)
        if draw.random() < 0.9:
            host.stop()

    def commit():
        for each in rig.edit(lambda live: live.recent_passes())[:2]:
            rig.edit(lambda live, key=each.key: live.choose(key))
            rig.commit()
        rig.edit(lambda live: live.choose(None))
        assert not rig.piece.tracks or rig.commit().tracks

    def nap():
        core.recorder.skip_notes(core.now_s, True)
        rig.send(0x90, 60, 80)
        core.recorder.skip_notes(core.now_s, False)

    actions = [
        *[play] * 8,
        commit,
        lambda: rig.do("/forget", *draw.choice([(), (1,), (2,), (3,)])),
        lambda: rig.do("/undo"),
        lambda: core.transport.set_meter(rig.now, draw.choice([(3, 4), (4, 4), (7, 8)])),
        lambda: core.transport.set_tempo(rig.now, draw.choice([10, 120, 999])),
        lambda: (core.locate(rig.now, draw.choice([-8, 0, 40, 10**6])), core.start(rig.now)),
        lambda: rig.set(draw.choice([1, 2]), memory=draw.random() < 0.6),
        lambda: rig.steer(Steering().marked(4, "pp") if draw.random() < 0.5 else Steering()),
        lambda: core.stop(rig.now),
        nap,
        lambda: rig.do("/cue", draw.choice("AB")),
    ]
    for _ in range(steps):
        draw.choice(actions)()
        rig.wait(draw.choice([0, 0.05, 1, 4]))
        assert_sound(rig)
    return rig


@pytest.mark.parametrize("seed", range(6))
def test_memory_stays_sound_whatever_is_done(seed):
    assert all("held up" in text or "no cue" in text for text in wander(seed).warnings)


@pytest.mark.parametrize("lookahead", ["0", "1beat"])
@pytest.mark.parametrize("seed", range(2))
def test_a_remembered_pass_plays_the_committed_lanes_value_for_value(seed, lookahead, tmp_path):
    draw = random.Random(seed)
    rig = Rig(lookahead, **[{}, {"expression": "11", "vibrato": "21"}][seed])
    host = Host(rig, song(draw), [116])
    for _ in range(2):
        began, rig.out[:] = rig.now + Lookahead.parse(lookahead).seconds(116, (4, 4)), []
        host.play(0, BEATS + 2, is_running=False)
        heard = [(time_s - began, data) for time_s, data in rig.out if not is_probe(data)]
        host.transport(0xFC)
        rig.wait(0.5)
    committed, heard = by_kind(played_straight(*rig.committed(), tmp_path)), by_kind(heard)
    for key in (bytes((0xB0 | low, n)) for low in range(3) for n in (1, 11, 21)[: 1 + 2 * seed]):
        # The level is sent again after a program change, which a file has no need of.
        ours, theirs = ([data[2] for _, data in each[key]] for each in (heard, committed))
        ours = [value for at, value in enumerate(ours) if not at or value != ours[at - 1]]
        assert ours == theirs and (len(ours) > 3 or key[1] == 21)


@pytest.mark.parametrize("buffer_s", [256 / 48_000, 1024 / 44_100])
@pytest.mark.parametrize("bpms", [[116], [100, 140]])
@pytest.mark.parametrize("phase", [0.05, 0.3, 0.55, 0.8, 0.97])
def test_a_hosts_jitter_keeps_a_loop_in_memory_and_the_tempo_plain(
    buffer_s, bpms, phase, monkeypatch
):
    rig, notes = Rig(step_s=0.01), melody(3, 12)
    rig.wait((math.ceil(rig.now / buffer_s) + phase) * buffer_s - rig.now)
    exact_s, wait = [rig.now], rig.wait

    def wait_for_a_buffer(seconds):
        exact_s[0] += seconds
        wait(math.ceil(exact_s[0] / buffer_s) * buffer_s - rig.now)

    monkeypatch.setattr(rig, "wait", wait_for_a_buffer)
    host = Host(rig, [event for event in note_messages(notes) if event[0] < 8], bpms)
    for lap in range(5):
        began = rig.now
        host.play(0, 8, is_running=lap > 0)
        assert lap < 2 or rig.sources_between(began + 0.05, rig.now) == {"memory"}
    played = rig.piece.track("1").notes
    assert played[:, 0] == pytest.approx([n.start_s for n in notes[: len(played)]], abs=0.1)
    assert [bpm for _, bpm in rig.piece.tempo.tempos] == pytest.approx(bpms, abs=2)
