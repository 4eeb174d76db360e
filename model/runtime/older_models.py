"""Brings the header of a model file of versions 1 to 3 up to date."""

from typing import Any

# A version 1 player's inputs, which its header does not name. This list never changes.
_INPUTS = """
velocity, velocity accent, velocity rise, sounds, note age, rest age, phrase age, passage age,
attack, early note, young note, entry, early phrase, breath, pitch, register, voices, interval,
interval before, pace, pace before, rest before, pitch over short past, pitch over middle past,
pitch over long past, onsets short past, onsets middle past, onsets long past,
sounded middle past, sounded long past, horizon, end known, length, time left, rest after,
time to close, next length, release, late note, share gone, breathing space, next interval,
interval after, close known, closing, late phrase, finish known, finishing, pitch next,
pitch soon, pitch later, pitch latest, onsets next, onsets soon, onsets later, onsets latest,
sounded next, sounded soon, sounded later, sounded latest, mood movement, mood attack,
mood taper, mood peak, is bamboo_flute, is bassoon, is brass_ensemble, is clarinet, is fiddle,
is flute, is horn, is oboe, is sax, is string_cello, is string_double_bass, is string_viola,
is string_violin, is trombone, is trumpet, is tuba, is whistle, is woodwind_ensemble, is string,
is woodwind, is brass, is accompaniment, is bass, is main_melody, is pad, is riff,
is sub_melody, is bouncy, is calm, is dreamy, is funny, is groovy, is happy, is hopeful,
is inspiring, is magical, is mysterious, is peaceful, is relaxing, is romantic, is sad,
is scary, is sexy, is tense, is tragicomic, is uplifting
"""


def upgraded(header: dict[str, Any]) -> dict[str, Any]:
    """Convert a header of any released version to the current layout."""
    if header["architecture"] == "paper" or header["version"] > 3:
        return header
    config = dict(header["config"])
    if header["version"] == 1:
        # Its line lies around `live_centre`. The player does not use the other two fields.
        centre = float(config.pop("live_centre"))
        del config["live_spread"], config["velocity_gain"]
        header = header | {
            "inputs": [name.strip() for name in _INPUTS.split(",")],
            "centre": centre,
        }
    gains = float(config.get("line_gain", 1)), float(config.get("gesture_gain", 1))
    if not sum(map(abs, gains)) < 100:  # NaN too
        raise ValueError("a gain makes no sense")
    if conductor := header.get("conductor"):
        header = header | {"conductor": conductor | {"config": _sizes(conductor["config"], 1)}}
    return header | {"config": _sizes(config, 2), "gains": gains}


def _sizes(config: dict[str, Any], outputs: int) -> dict[str, Any]:
    """Return a network's configuration without its gains, and with its number of outputs."""
    return {k: x for k, x in dict(config).items() if not k.endswith("_gain")} | {"outputs": outputs}
