"""Lists the controllers that common sample libraries listen to by default."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    """A sample library's preset of lanes and controllers."""

    title: str
    aliases: tuple[str, ...]
    values: dict[str, str]  # settings, as users type them
    velocity_picks_legato: bool = False  # so a slurred note's velocity is not its level

    def uses(self, controller: int) -> bool:
        """Return whether the preset puts any lane on that controller."""
        return any(value.partition(":")[0] == str(controller) for value in self.values.values())


def _lanes(dynamics: str, expression: str = "off", vibrato: str = "off") -> dict[str, str]:
    """Return a preset's settings. Every lane is given, so that it undoes the previous preset."""
    return {"controller": dynamics, "expression": expression, "vibrato": vibrato}


# Where CC 11 is a volume beside the dynamics, it only tapers.
_TAPER = "11:90-127"

# fmt: off
LIBRARIES = {
    "spitfire": Library("Spitfire Audio", ("spitfire-audio", "bbcso", "albion"),
        _lanes("1", _TAPER, "21:0-110")),
    "orchestral-tools": Library("Orchestral Tools", ("ot", "berlin", "sine"),
        _lanes("1", _TAPER)),
    "cinematic-studio": Library("Cinematic Studio Series", ("css", "csb", "csw"),
        _lanes("1", _TAPER, "2:0-127"), velocity_picks_legato=True),
    "eastwest": Library("EastWest Hollywood Brass and Woodwinds", ("east-west", "hollywood"),
        _lanes("1")),
    "eastwest-strings": Library("EastWest Hollywood Strings", ("hollywood-strings",),
        _lanes("11", vibrato="1:0-110")),
    "vsl": Library("VSL Synchron Player", ("synchron", "vienna"),
        _lanes("1", _TAPER)),
    "vsl-synchronized": Library("VSL SYNCHRON-ized", ("synchronized", "synchron-ized", "syd"),
        _lanes("2", _TAPER)),
    "vienna-instruments": Library("VSL Vienna Instruments", ("vi-pro",),
        _lanes("2", _TAPER)),
    "swam": Library("Audio Modeling SWAM", ("audio-modeling",),
        _lanes("11", vibrato="1:0-80")),
    "sample-modeling": Library("Sample Modeling", ("samplemodeling", "sample-modelling"),
        _lanes("11", vibrato="1:0-80")),
    # Its vibrato is a plain wobble on top of what was sampled, so it stays off.
    "general-midi": Library("General MIDI", ("gm", "fluidsynth", "soundfont"),
        _lanes("11")),
}
# fmt: on
