"""The Pd patch in real Pd, and the Max patch against the server's own table."""

import json
import re
import subprocess

import numpy as np
import pytest

from hairpin.bridge.common.clock.lookahead import Lookahead
from hairpin.bridge.common.osc import packets as osc
from hairpin.bridge.common.osc.addresses import ADDRESSES, ANSWERS
from hairpin.bridge.launch import free_port
from hairpin.model.music.libraries import LIBRARIES
from hairpin.model.music.moods import MOOD_NAMES
from hairpin.model.music.strip import STRIP_NAMES, Strip
from support.material import ROOT, note_messages, song_part

HOSTS = ROOT / "bridge" / "hosts"
PD = ["pd", "-nogui", "-nosound", "-nomidi", "-noprefs", "-nrt", "-stderr"]


def run_pd(folder, boxes, *wires):
    """Runs a patch of those boxes until it quits, and returns what it printed."""
    lines = ["#N canvas 0 0 400 300 12", *(f"#X {box.replace(' ', ' 0 0 ', 1)}" for box in boxes)]
    lines += [f"#X connect {wire} 0" for wire in wires]
    (folder / "play.pd").write_text(";\n".join([*lines, ""]))
    command = [*PD, "-open", folder / "play.pd"]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stderr


def test_pure_data_plays_a_part_through_the_installed_abstraction(
    serve, hairpin, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    hairpin("install", "pd")
    replies = free_port()
    bridge = serve(replies=replies)
    sent = [(time_s, data[1], data[2]) for time_s, data in note_messages(song_part(7))]
    waits_ms = 1000 * np.diff([-0.3, *(time_s for time_s, *_ in sent)])
    score = ["300 in mood Romantic 2", "in min 25", "in mood furious", "in panic"]
    score += ["in vibrato 21:0-110 3", "in depth 1.5", "in level auto", "in mark 16 ff", "in undo"]
    score += [
        f"{ms:.0f} in {pitch} {velocity} 2"
        for ms, (_, pitch, velocity) in zip(waits_ms, sent, strict=True)
    ]
    (tmp_path / "score.txt").write_text(";\n".join([*score, "1500 pd quit;\n"]))
    boxes = ["obj loadbang", r"msg read score.txt \, bang", "obj qlist", "obj r in"]
    boxes += [
        f"obj hairpin {bridge.osc_port} {replies}",
        "obj print note",
        "obj print cc",
        "obj print rest",
    ]
    printed = run_pd(tmp_path, boxes, "0 0 1", "1 0 2", "3 0 4", "4 0 5", "4 1 6", "4 2 7")
    assert re.findall(r"note: (\d+) (\d+) 2", printed) == [(str(p), str(v)) for _, p, v in sent]
    values = [int(value) for value in re.findall(r"cc: (\d+) 1 2", printed)]
    assert min(values) >= 25 and np.ptp(values) >= 12
    assert "state mood romantic 2" in printed and printed.count("error") == 1
    assert "state vibrato 21:0-110 3" in printed and "state depth 1.5 1" in printed


def test_the_pd_help_patch_fills_its_menus_and_its_range_and_phrase_work(serve, tmp_path):
    replies = free_port()
    bridge = serve(replies=replies)
    # A name that holds $0 cannot be reached from outside, so the copies have fixed ones.
    for name, own in (("hairpin", ""), ("hairpin-help", "help"), ("hairpin-menu", r"\$1")):
        text = (HOSTS / "pd" / f"{name}.pd").read_text().replace(r"\$0", own)
        text = text.replace(" 240 hairpin;", f" 240 hairpin {bridge.osc_port} {replies};")
        (tmp_path / f"{name}.pd").write_text(text)
    score = ["1000 mood-radio 3", "instrument-radio 7", "role-radio 4", "library-radio 1"]
    score += ["help-max 30.4", "help-min 100.2", "300 help-phrase bang", "6500 pd quit"]
    (tmp_path / "score.txt").write_text(";\n".join([*score, ""]))
    boxes = ["obj loadbang", r"msg read score.txt \, bang", "obj qlist", "obj hairpin-help"]
    for name in ("help-answer", "help-line", "pd-mood-names"):
        boxes += [f"obj r {name}", f"obj print {name}"]
    printed = run_pd(tmp_path, boxes, "0 0 1", "1 0 2", "4 0 5", "6 0 7", "8 0 9")
    assert "error" not in printed and "couldn't" not in printed and "failed" not in printed
    assert re.findall(r"mood-names: text 0 \d+ (\w+)", printed) == ["auto", *MOOD_NAMES]
    for state in ("mood dreamy", "instrument horn", "role pad", "min 30", "max 100"):
        assert f"state {state} 1" in printed
    assert f"state library {next(iter(LIBRARIES))} 1" in printed
    drawn = [float(x) for row in re.findall("curve demo (.*)", printed) for x in row.split()[1::2]]
    line = [float(value) for value in re.findall(r"help-line: (\S+)", printed)][2:]
    assert (min(drawn), max(drawn)) == (30, 100) and line[-1] == drawn[-1]
    assert round(max(line)) == 100 and np.abs(np.diff(line)).max() <= 12


def max_patch(name):
    patcher = json.loads((HOSTS / "max" / name).read_text())["patcher"]
    boxes = {entry["box"]["id"]: entry["box"] for entry in patcher["boxes"]}
    wires = [(*e["patchline"]["source"], *e["patchline"]["destination"]) for e in patcher["lines"]]

    def after(box, outlet=0):
        (found,) = (
            boxes[to] for source, index, to, _ in wires if (source, index) == (box["id"], outlet)
        )
        return found

    return boxes, wires, after


def starting(boxes, text):
    return next(box for box in boxes.values() if box.get("text", "").startswith(text))


@pytest.mark.parametrize("name", ["hairpin.maxpat", "hairpin.maxhelp"])
def test_every_max_wire_joins_ports_that_exist(name):
    boxes, wires, _ = max_patch(name)
    assert all(o < boxes[a]["numoutlets"] and i < boxes[b]["numinlets"] for a, o, b, i in wires)
    wired = {box for a, _, b, _ in wires for box in (a, b)}
    assert wired == {key for key, box in boxes.items() if box["maxclass"] != "comment"}


def test_the_max_abstraction_speaks_the_servers_addresses():
    boxes, _, after = max_patch("hairpin.maxpat")
    router = starting(boxes, "route list")
    words = router["text"].replace("list", "note").split()[1:]
    assert set(words) >= {*STRIP_NAMES, "mark", "lock", "level", "undo", "range", "get", "choices"}
    for outlet, word in enumerate(words):
        # With no arguments, `route` gives a bang. Only a message box may take that.
        box = after(router, outlet)
        address = f"{osc.PREFIX}/{word}"
        counts = ADDRESSES[f"/{word}"].counts
        ends = [after(box, 0), after(box, 1)] if box["text"] == "route bang" else [box]
        expected = [address] * (0 in counts) + [f"prepend {address}"] * any(counts)
        assert [end["text"] for end in ends] == expected
        assert {after(end)["text"] for end in ends} == {f"udpsend {osc.HOST} {osc.PORT}"}
    answers = after(starting(boxes, f"udpreceive {osc.REPLY_PORT}"))
    assert answers["text"] == "route /hairpin/note /hairpin/cc"
    outlets = [after(answers, index) for index in range(3)]
    assert outlets == sorted(outlets, key=lambda box: box["patching_rect"][0])


def test_the_max_help_offers_only_what_the_server_accepts():
    boxes, _, after = max_patch("hairpin.maxhelp")
    menus = {
        after(b, 1)["text"].split()[1]: b["items"][::2] for b in boxes.values() if "items" in b
    }
    assert all(map(str, map(Lookahead.parse, menus.pop("lookahead"))))
    names = starting(boxes, "route mood")
    assert [*menus] == names["text"].split()[1:]
    assert starting(boxes, "choices")["text"] == ", ".join(f"choices {name}" for name in menus)
    for outlet, name in enumerate(menus):  # each list is appended to the menu of its name
        menu = after(after(after(after(names, outlet))))
        assert menu == after(after(names, outlet), 1)
        assert after(menu, 1)["text"] == f"prepend {name}"
    (slider,) = (box for box in boxes.values() if box["maxclass"] == "rslider")
    assert slider["listmode"] and after(slider)["text"] == "prepend range"
    buttons = [
        b for b in boxes.values() if b["maxclass"] == "message" and after(b)["text"] == "hairpin"
    ]
    for name, *values in (words.split() for b in buttons for words in b["text"].split(",")):
        assert len(values) in ADDRESSES[f"/{name}"].counts
        assert name not in STRIP_NAMES or Strip().changed({name: values[0]})
    heard = starting(boxes, "route /hairpin")["text"].replace(osc.PREFIX, "").split()[1:]
    assert {"/choices", "/curve"} <= set(heard) <= {*ANSWERS, "/choices"}


@pytest.mark.parametrize("host", ["reaper", "max", "pd"])
def test_install_updates_its_own_files_and_keeps_the_users(hairpin, tmp_path, host, monkeypatch):
    hairpin("install", host, "--to", tmp_path / "host")
    edited, stale = sorted((tmp_path / "host").glob("[hH]airpin*"))[:2]
    edited.write_text("mine")
    newer = tmp_path / "newer" / host
    newer.mkdir(parents=True)
    for path in (edited, stale):
        (newer / path.name).write_text("newer")
    monkeypatch.setattr("hairpin.cli.install._HOSTS", newer.parent)
    assert "was changed, so it is kept" in hairpin("install", host, "--to", tmp_path / "host")
    assert (edited.read_text(), stale.read_text()) == ("mine", "newer")
