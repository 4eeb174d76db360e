"""What a cue's file holds, and what becomes of one that is old, edited or damaged."""

import functools
import itertools
import json
import operator
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest

from hairpin.bridge.service.cues import format
from hairpin.bridge.service.cues.cue import Cue
from hairpin.bridge.service.cues.store import CueStore
from hairpin.model.curves.locking import locks_of
from hairpin.model.curves.performance import Lane, Performance, TrackCurves
from hairpin.model.errors import UserError
from hairpin.model.files import stored as stored_forms
from hairpin.model.files.writing import file_of
from hairpin.model.music.curve import Curve
from hairpin.model.music.direction import Direction
from hairpin.model.music.piece import Marker
from hairpin.model.music.steering import Nudge, Steering
from hairpin.model.revision.music import FILE, Music
from support.material import FIXTURES, melody, piece_of_lines
from support.revisions import Version, spliced
from support.rig import Rig

VERSION_1 = FIXTURES / "version-1.cue.json"
PLAYED = FIXTURES / "version-1-played.cue.json"


def steered_cue():
    piece = piece_of_lines({"Violin": melody(1, 60), "Cello": melody(2, 60)})
    piece = replace(piece, markers=(Marker(4, "Verse"),))
    lane = Lane((1,), Curve.of(np.arange(300) / 7, np.arange(300) % 90))
    performance = Performance(
        {"Violin": TrackCurves(lanes={"dynamics": lane}), "Cello": TrackCurves()}
    )
    steering = Steering().marked(4, "ff") + Steering.of(
        [Nudge(((0, 0), (2, 1.5), (4, 0)), "Cello")]
    )
    steering = steering.rerolled(0, 8).locked(locks_of(piece, performance, (8, 16))).tied_to(piece)
    direction = (
        Direction(steering=steering).changed({"mood": "sad"}).changed({"max": 99}, ["Cello"])
    )
    return replace(Cue.of(piece, direction), curves={"song": performance})


def written(cue, folder):
    (path := folder / "a.cue.json").write_bytes(format.encoded(cue))
    return path


def plain(cue):
    """With 4 and 4.0 alike."""
    tree = json.loads(format.encoded(cue))
    return tree | {"curves_made_from": None}


def without_notes(steering):
    return replace(steering, locks=tuple(replace(lock, notes=None) for lock in steering.locks))


def copied_in(source, name):
    CueStore().folder.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, CueStore().folder / f"{name}.cue.json")


def test_a_cue_comes_back_whole(tmp_path):
    cue = steered_cue()
    back, version, skipped = format.read(written(cue, tmp_path))
    assert (version, skipped) == (4, [])
    assert back.direction == cue.direction and back.piece.digest == cue.piece.digest
    lane = back.curves["song"].tracks["Violin"].lanes
    np.testing.assert_equal(lane["dynamics"].messages.times_s, np.arange(300) / 7)
    assert plain(back) == plain(cue)


def test_curves_count_only_for_what_they_were_made_from(tmp_path):
    cue = steered_cue()
    path = written(cue, tmp_path)
    path.write_text(path.read_text().replace('"sad"', '"tense"'))
    by_hand = format.read(path).cue
    assert not by_hand.curves and by_hand.direction.defaults.settings.mood == "tense"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, "\t"])
def test_a_cue_opens_as_an_editor_saves_it(tmp_path, encoding, indent):
    path = written(steered_cue(), tmp_path)
    content = path.read_bytes()
    path.write_text(json.dumps(json.loads(content), indent=indent), encoding, newline="\r\n")
    assert plain(format.read(path).cue) == plain(steered_cue())


def test_a_quoted_version_and_a_null_name_are_understood(tmp_path):
    content = VERSION_1.read_text().replace('"Celli"', "null").replace(": 1,", ': "1",', 1)
    (path := tmp_path / "edited").write_text(content)
    cue, version, skipped = format.read(path)
    assert (cue.direction.strip("2").name, version, skipped) == ("", 1, [])


def test_version_1_opens_whole():
    cue, version, skipped = format.read(VERSION_1)
    assert (version, skipped) == (1, [])
    assert (str(cue.lookahead), cue.ports.pairs, cue.model) == ("1bar", 2, "paper")
    celli = {"name": "Celli", "mood": "sad", "min": 20, "controller": "1,11"}
    assert cue.direction == Direction().changed(celli, ["2"])
    (played,) = cue.passes
    notes_s = played.piece.tracks[0].notes_s(played.piece.tempo)
    np.testing.assert_allclose(notes_s - (notes_s[0, 0], 0, 0, 0), [[0, 1, 48, 80], [1, 2, 50, 70]])


def test_a_played_version_1_keeps_every_channel_and_note():
    old, cue = json.loads(PLAYED.read_bytes()), format.read(PLAYED).cue
    assert cue.direction.defaults.settings.mood == "romantic" and len(cue.direction.strips) == 3
    for channel, values in old["channels"].items():
        chosen = values["controller"] if values["name"] else "auto"
        now = cue.direction.strip(channel).as_values()
        assert {name: now[name] for name in values} == values | {"controller": chosen}
    counts = {key: sum(len(x["notes"]) * 3 // 160 for x in old["takes"][key]) for key in "12"}
    assert {
        key: sum(len(t.notes) for x in cue.passes for t in x.piece.tracks if t.id == key)
        for key in "12"
    } == counts


def test_version_1_is_kept_beside_its_first_rewriting():
    path, store = copied_in(PLAYED, "Old"), CueStore()
    store.open("old")
    assert store.close() == [] and [*path.parent.iterdir()] == [path]
    assert path.read_bytes() == PLAYED.read_bytes(), "opening alone rewrites nothing"
    for mood in ("sad", "tense"):
        kept = store.open("Old")
        kept.keep(replace(kept.cue, settings=kept.cue.settings.changed({"mood": mood})))
        store.close()
    (backup,) = set(path.parent.iterdir()) - {path}
    assert backup.name == "Old.cue.json.version-1" and backup.read_bytes() == PLAYED.read_bytes()
    new = format.read(path)
    assert new.version == 4 and store.names() == ["Old"]
    assert [x.piece.digest for x in new.cue.passes] == [
        x.piece.digest for x in format.read(PLAYED).cue.passes
    ]


@pytest.mark.parametrize("version", [1, 4])
@pytest.mark.parametrize(
    ("right", "wrong"), [('"sad"', '"sadd"'), ('"1bar"', '"1 barr"'), ('"pairs": 2', '"pairs": 99')]
)
def test_a_mistyped_value_costs_only_itself_and_is_named(tmp_path, version, right, wrong):
    source = VERSION_1 if version == 1 else written(format.read(VERSION_1).cue, tmp_path)
    notices = []
    path, store = copied_in(source, "Typo"), CueStore(notices.append)
    path.write_text(content := path.read_text().replace(right, wrong))
    kept = store.open("Typo")
    (notice,) = notices
    assert wrong.strip('"').split()[-1] in notice
    assert kept.cue.direction.strip("2").settings.minimum == 20 and kept.cue.passes
    kept.keep(replace(kept.cue))
    store.close()
    assert content in [other.read_text() for other in path.parent.iterdir()]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_damage_raises_only_our_error(tmp_path, version):
    cue = replace(steered_cue(), passes=format.read(VERSION_1).cue.passes)
    content = [VERSION_1, FIXTURES / "version-2/passages.cue.json", written(cue, tmp_path)][
        version - 1
    ].read_bytes()
    draw, lines, path, noticed = random.Random(0), content.splitlines(), tmp_path / "bad", 0
    for _ in range(600):
        index = draw.randrange(len(lines))
        line, at = lines[index], draw.randrange(len(lines[index]))
        value = draw.choice([b"9e999", b"null", b"[]", b"{}", b'""', b"-1", b"NaN", b"[[1]]"])
        key, colon, _ = line.rpartition(b":")
        whole = key + colon + value + b"," * line.endswith(b",")
        line = draw.choice([whole, whole, line[:at] + b"A" + line[at + 1 :]])
        path.write_bytes(b"\n".join([*lines[:index], line, *lines[index + 1 :]]))
        try:
            noticed += bool(format.read(path).skipped)
        except UserError:
            noticed += 1
    assert noticed > 300


@pytest.mark.parametrize(
    "stem",
    ["100% final", "a%20b", "two  spaces ", "Cafe\u0301", "a\tb", "x" * 200, "what?", "\udce9"],
)
def test_a_file_that_was_copied_in_opens_and_saves_under_any_name(stem):
    path, store = copied_in(VERSION_1, stem), CueStore()
    (name,) = store.names()
    kept = store.open(name.upper())
    assert kept.cue.direction.strip("2").name == "Celli"
    kept.keep(replace(kept.cue, model="default"))
    assert store.close() == [] and store.names() == [name]
    assert format.read(path).cue.model == "default"


def test_files_whose_names_look_alike_stay_apart():
    for stem, source in (("a b", VERSION_1), ("a  b", PLAYED), ("._a b", VERSION_1)):
        copied_in(source, stem)
    store = CueStore()
    assert sorted(store.read(name).model for name in store.names()) == ["default", "paper"]


def test_a_dropped_file_is_found_again_by_its_path(tmp_path, monkeypatch):
    cue, store = steered_cue(), CueStore()
    kept = store.for_file(tmp_path / "Cue 1.mid")
    assert kept.is_new
    kept.keep(cue)
    with pytest.raises(UserError, match="another Hairpin"):
        CueStore().for_file(tmp_path / "Cue 1.mid")
    store.close()
    monkeypatch.chdir(tmp_path)
    assert store.for_file(type(tmp_path)("Cue 1.mid")).cue.curves
    assert store.for_file(tmp_path / "other" / "Cue 1.mid").is_new and store.names() == []
    store.close()


@pytest.mark.parametrize("version", [2, 4])
def test_a_damaged_lock_or_track_costs_only_itself(tmp_path, version):
    source = FIXTURES / "version-2/passages.cue.json"
    whole = format.read(source).cue
    stored = json.loads(source.read_bytes() if version == 2 else format.encoded(whole))
    if version == 2:
        lock = stored["direction"]["steering"]["locks"][0]
    else:
        lock = next(x["lock"] for x in stored["gestures"]["made"] if "lock" in x)
    lock[3]["dynamics"] = ["AAAA"]
    stored.get("memory", stored)["tracks"][2]["notes"] = ["AAAA"]
    (path := tmp_path / "damaged").write_text(json.dumps(stored))
    cue, _, skipped = format.read(path)
    left = replace(whole.direction.steering, locks=whole.direction.steering.locks[1:])
    assert cue.settings == whole.settings and len(skipped) == 2
    # Version 2 took a lock's notes from its track, so the damaged track's lock has none.
    assert without_notes(cue.direction.steering) == without_notes(left)
    assert [track.id for track in cue.passes[0].piece.tracks] == ["1", "2"]


def test_a_replay_of_the_song_shares_its_storage():
    rig = Rig(model=None, step_s=0.02)
    for _ in range(3):
        rig.play_in_song(melody(1))
    stored = json.loads(format.encoded(rig.live.cue()))
    assert (len(stored["passes"]), len(stored["tracks"])) == (3, 1)


def test_curves_are_not_kept_when_any_of_their_music_is_damaged(tmp_path):
    stored = json.loads(format.encoded(steered_cue()))
    stored["tracks"][1]["notes"] = ["AAAA"]
    cue, _, skipped = format.decoded(json.dumps(stored).encode(), "")
    assert len(skipped) == 1 and len(cue.piece.tracks) == 1 and not cue.curves


def leaves(tree, path=()):
    """The path to every value in some JSON. Of a list's items, the first six stand for all."""
    yield path
    for key in (
        tree
        if isinstance(tree, dict)
        else range(min(len(tree), 6))
        if isinstance(tree, list)
        else ()
    ):
        yield from leaves(tree[key], (*path, key))


def test_a_cue_with_a_value_of_any_wrong_kind_is_refused_or_can_be_used():
    cue, pieces = steered_cue(), []
    for cuts in ([(0, 8), (16, 60)], [(0, 8), (16, 32), (24, 60)]):
        pieces.append(spliced(Version.of(cue.piece), cuts).piece)
    steering = cue.direction.steering.marked(2, "<", "Cello", 6)
    annotations = cue.annotations.steered(Music(cue.piece), cue.settings, steering)
    cut = replace(pieces[0], tracks=pieces[0].tracks[:1])
    annotations, _ = annotations.revised(Music(cut, source=FILE))
    content = format.encoded(replace(cue, annotations=annotations, piece=cut))
    paths = [x for x in leaves(json.loads(content)) if x[:1] in (("gestures",), ("curves",))]
    for path, value in itertools.product(paths, ([], {}, None, "", -1, [[1]])):
        stored = json.loads(content)
        functools.reduce(operator.getitem, path[:-1], stored)[path[-1]] = value
        found = format.decoded(json.dumps(stored).encode(), "").cue
        for direction in (found.direction, found.direction_for(pieces[1] if value == [] else cut)):
            assert all(isinstance(x.to_beats, float | None) for x in direction.steering.marks)
        for performance in found.curves.values():
            assert all(
                x.controllers for each in performance.tracks.values() for x in each.lanes.values()
            )
            file_of(found.piece, performance)
        format.encoded(found)


def test_a_locks_stored_form_may_have_a_further_array():
    (lock,) = steered_cue().direction.steering.locks
    assert (
        stored_forms.item_from({"lock": [*stored_forms.stored_item(lock)["lock"], ["more"]]})
        == lock
    )
