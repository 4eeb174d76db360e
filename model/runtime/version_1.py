"""Brings the header of a version 1 model file up to date. Such a file has no conductor."""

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
    """Convert a version 1 header to the current layout, adding the input names and the centre."""
    if header["architecture"] == "paper":
        return header
    config = dict(header["config"])
    # Its shapes lie around `live_centre`. The player does not use the other two fields.
    centre = float(config.pop("live_centre"))
    del config["live_spread"], config["velocity_gain"]
    inputs = [name.strip() for name in _INPUTS.split(",")]
    return header | {"config": config, "inputs": inputs, "centre": centre}
