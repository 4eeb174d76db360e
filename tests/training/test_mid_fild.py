"""`mid-fild` as a source, against a made-up dataset on loopback."""

from dataclasses import replace

import numpy as np
import pytest

from hairpin.model.folders import data_folder
from hairpin.model.music.settings import Settings
from hairpin.model.runtime.catalog import find_model, model_names
from hairpin.model.runtime.devices import performer_on
from hairpin.model.runtime.reading import player_styles
from hairpin.training.data import mid_fild
from hairpin.training.data.dataset import read_dataset, write_dataset
from hairpin.training.fit import learn
from support.mid_fild import made_up_zip, recovered, serving

MOODS, INSTRUMENTS = ("calm", "tense", "sad"), ("oboe", "flute")


@pytest.fixture(scope="module")
def content():
    return made_up_zip(180, 30, MOODS, 8, instruments=INSTRUMENTS)


@pytest.fixture
def offer(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")

    def point_at(server, content):
        monkeypatch.setattr(mid_fild, "URL", server.url)
        monkeypatch.setattr(mid_fild, "BLOB_ID", mid_fild.blob_id(content))

    return point_at


def test_a_blob_id_is_gits():
    assert mid_fild.blob_id(b"hello\n") == "ce013625030ba8dba906f756967f9e9ca394464a"


def test_learn_fetches_once_and_adds_a_model_with_each_labels_manner(hairpin, offer, content):
    with serving(content) as server:
        offer(server, content)
        said = hairpin("learn", "mid-fild")
        assert "30 held-back phrases" in said and 'added the model "mid-fild"' in said
        assert "on 3 test" in hairpin("evaluate", "MID-FiLD", "--limit", 3) and server.requests == 1
        (kept,) = data_folder().glob("*.zip")
        kept.write_bytes(content[:-9])
        assert "wrote figure3" in hairpin("analyze", "mid-fild") and server.requests == 2
    model = find_model("mid-fild")
    found = recovered(performer_on(model, "cpu"), read_dataset(kept, ("test",)))
    assert found.keys() == {*MOODS} and min(found.values()) >= 0.8, found

    styles, shipped = player_styles(model), player_styles(find_model("default"))
    assert styles.learned >= {*MOODS, *INSTRUMENTS, "pad"}
    oboe, flute = (styles.of(Settings(x)) for x in INSTRUMENTS)  # of one family
    assert styles.spread(oboe - flute) > 0.2 * styles.spread(oboe)
    assert styles.stillness("calm") == 0 < shipped.stillness("calm")
    assert styles.stillness("peaceful") == shipped.stillness("peaceful") > 0


def test_curves_that_teach_nothing_add_no_model_and_move_no_label(
    hairpin, offer, content, tmp_path, monkeypatch
):
    (tmp_path / "a.zip").write_bytes(content)
    rng = np.random.default_rng(0)
    noisy = [
        replace(x, curve=replace(x.curve, values=rng.permutation(x.curve.values)))
        for x in read_dataset(tmp_path / "a.zip")
    ]
    write_dataset(tmp_path / "mid-fild", noisy)  # a folder of that name comes first
    saved, save = [], learn.save_model
    monkeypatch.setattr(learn, "save_model", lambda *given: saved.append(given[3]) or save(*given))
    assert "none was added" in hairpin("learn", "mid-fild")
    assert model_names() == ["default", "paper"] and not saved[0].learned


@pytest.mark.parametrize("fault", ["cut short", "changed", "not found", "endless", "no server"])
def test_a_failed_download_leaves_nothing_and_says_how_to_get_the_zip(
    hairpin, offer, content, fault, monkeypatch, tmp_path
):
    monkeypatch.setattr(mid_fild, "_MAX_BYTES", len(content))
    sent = {
        "cut short": (content[:9000], 200, len(content)),
        "changed": (b"<html>Log in to our Wi-Fi</html>",),
        "not found": (b"no", 404),
        "endless": (content * 3, 200, 10**12),
    }
    with serving(*sent.get(fault, [b""])) as server:
        offer(server, content)
        if fault in sent:
            hairpin(
                "learn", "mid-fild", fails=f"save {server.url} from a browser as {data_folder()}"
            )
    hairpin("train", "mid-fild", fails="could not be downloaded")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_train_and_ablate_print_the_papers_figures_beside_ours(hairpin, offer, tmp_path):
    with serving(content := made_up_zip(16, 8, MOODS, 2)) as server:
        offer(server, content)
        said = hairpin("train", "mid-fild", "--arch", "paper", "--epochs", 1)
    assert find_model("mid-fild-paper.safetensors").architecture == "paper"
    assert "all metadata, as published" in said and "21.7 ± 17.8" in said
    hairpin("train", "mid-fild", "--arch", "paper", fails="exists already")
    (tmp_path / "by hand.zip").write_bytes(content)
    said = hairpin("ablate", "by hand.zip", "--epochs", 1)
    assert said.count("as published") == 7 and "41.5 ± 19.3" in said
