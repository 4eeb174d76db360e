import json

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from safetensors import safe_open

from hairpin.model.errors import UserError
from hairpin.model.music.settings import Settings
from hairpin.model.player.input_names import INPUT_NAMES
from hairpin.model.runtime.catalog import find_model
from hairpin.model.runtime.checkpoint import load_conductor, load_player, save_model
from hairpin.model.runtime.devices import conductor_on, engine_on
from hairpin.model.runtime.reading import player_styles, player_weights
from support.material import FIXTURES, TUNE, heard_moments, rendered

VERSION_1 = str(FIXTURES / "version-1.safetensors")
OLDER = [
    FIXTURES / "version-1.safetensors",
    *(FIXTURES / f"version-{n}" / "learned.safetensors" for n in (2, 3)),
]


@pytest.fixture
def edited(tmp_path):
    def edited(model, edit):
        path = find_model(model).path
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["hairpin"])
        edit(header, tensors := safetensors.torch.load_file(path))
        tensors = {name: tensor.contiguous() for name, tensor in tensors.items()}
        safetensors.torch.save_file(tensors, tmp_path / "m.st", {"hairpin": json.dumps(header)})
        return find_model(str(tmp_path / "m.st"))

    return edited


def are_equal(network, other):
    pairs = zip(network.parameters(), other.parameters(), strict=True)
    return network.config == other.config and all(torch.equal(*pair) for pair in pairs)


@pytest.mark.parametrize("path", OLDER, ids=lambda path: path.parent.name)
def test_an_older_player_opens_whole_and_plays_each_take_in_its_own_way(path):
    file, stored = find_model(str(path)), safetensors.numpy.load_file(path)
    for name, tensor in player_weights(file).tensors.items():
        if name == "embed.weight":
            tensor = tensor[:, [INPUT_NAMES.index(x) for x in file.inputs]]
        assert np.array_equal(stored[name], tensor) or name == "head.bias"
    takes = [rendered(TUNE, Settings(variation=1, seed=seed), model=str(path)) for seed in (0, 1)]
    first, second = (take.held_at(heard_moments(TUNE)) for take in takes)
    assert np.ptp(first) > 14 and np.abs(first - second).max() > 3


def test_a_version_1_file_keeps_its_depths_and_plays_with_the_shipped_conductor():
    file, bias = find_model(VERSION_1), safetensors.numpy.load_file(VERSION_1)["head.bias"]
    bias[0] += 0.458 / 1.5  # its shapes lay that far under 0
    assert np.allclose(player_weights(file).tensors["head.bias"], bias)
    assert player_styles(file).usual.tolist() == [1.5, 0.75]
    assert are_equal(load_conductor(file), load_conductor(find_model("default")))


def test_a_saved_model_opens_as_it_was(tmp_path):
    file = find_model("default")
    save_model(tmp_path / "again.st", load_player(file), load_conductor(file), player_styles(file))
    for settings in (Settings(), Settings("horn", "pad", "sad", seed=7)):
        ours, again = (
            rendered(TUNE, settings, model=x) for x in ("default", str(tmp_path / "again.st"))
        )
        assert ours.values.tolist() == again.values.tolist()


def test_inputs_are_found_by_name_so_that_a_new_mood_damages_no_file(edited):
    def from_another_hairpin(header, tensors):
        header["inputs"][header["inputs"].index("is sad")] = "is wistful"
        header["inputs"].reverse()
        tensors["embed.weight"] = tensors["embed.weight"].flip(1)

    wanted = player_weights(find_model(str(OLDER[-1]))).tensors["embed.weight"]
    wanted[:, INPUT_NAMES.index("is sad")] = 0
    found = player_weights(edited(str(OLDER[-1]), from_another_hairpin)).tensors["embed.weight"]
    assert np.array_equal(found, wanted)


@pytest.mark.parametrize("name", ["style.usual", "style.players", "style.covariance"])
def test_a_missing_or_broken_style_is_one_clear_line(edited, name):
    for edit in (lambda _, x: x.pop(name), lambda _, x: x[name].fill_(float("nan"))):
        with pytest.raises(UserError, match="is damaged"):
            engine_on(edited("default", edit), "cpu")


def test_a_feature_of_a_newer_hairpin_is_named(edited):
    file = edited("default", lambda header, _: header["conductor"]["inputs"].__setitem__(0, "key"))
    with pytest.raises(UserError, match=r"needs 'key'.*upgrade"):
        load_conductor(file)


@pytest.mark.parametrize("model", ["default", "paper", VERSION_1])
@pytest.mark.parametrize("value", [0, -4, 5, 4.0, "4", None, 10**9])
def test_a_bad_size_is_one_clear_line(edited, model, value):
    for name in ("heads", "layers", "width"):
        file = edited(model, lambda header, _, name=name: header["config"].update({name: value}))
        with pytest.raises(UserError, match="is damaged"):
            engine_on(file, "cpu")


@pytest.mark.parametrize("conductor", [3, {"config": {}}, {"config": {"heads": 5}, "inputs": []}])
def test_a_bad_conductor_is_one_clear_line(edited, conductor):
    with pytest.raises(UserError, match="is damaged"):
        conductor_on(edited("default", lambda h, _: h.update(conductor=conductor)), "cpu")
