"""Finds model files and reads their headers, without torch."""

import json
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from ..atomic import write_atomically
from ..errors import UserError
from ..folders import data_folder
from .older_models import upgraded

FORMAT_VERSION = 4
SHIPPED = ("default", "paper")
_WEIGHTS = Path(__file__).parents[1] / "weights"


@dataclass(frozen=True)
class ModelFile:
    """A model file's path and the contents of its header, without the weights."""

    path: Path
    architecture: str  # default or paper
    config: dict[str, Any] = field(hash=False)
    inputs: tuple[str, ...] = ()  # the names of the player's features and labels
    # The conductor's config and inputs. With None, the shipped conductor is used.
    conductor: dict[str, Any] | None = field(default=None, hash=False)
    centre: float = 0.0  # the level around which its player's first output lies
    # The one style of a player of versions 1 to 3, which gives a line and a gesture.
    gains: tuple[float, float] | None = None
    learned: frozenset[str] = frozenset()  # as in `Styles`

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def reference(self) -> str:
        """The name or absolute path by which `find_model` finds it from any working folder."""
        by_name = self.path.parent in (_WEIGHTS, models_folder())
        return self.name if by_name else str(self.path.resolve())

    @property
    def trusted_levels(self) -> tuple[float, float] | None:
        """The range of levels in which its learned conductor is trusted, or None for no limit."""
        shown = (self.conductor or {}).get("shown")
        return (float(shown[0]), float(shown[1])) if shown else None

    @property
    def needs_bars(self) -> bool:
        """Whether the model needs to know the bar lines, as only the paper's does."""
        return self.architecture == "paper"


def models_folder() -> Path:
    return data_folder() / "models"


def model_names() -> list[str]:
    """Return the names of the shipped models and of those in the user's models folder."""
    return [*SHIPPED, *sorted(path.stem for path in models_folder().glob("*.safetensors"))]


def find_model(name_or_file: str | None) -> ModelFile:
    """Find a model by name or path, and read its header. None gives the default model."""
    name = name_or_file or "default"
    if name.lower() in SHIPPED:
        path = _WEIGHTS / f"{name.lower()}.safetensors"
    elif name in model_names():
        path = models_folder() / f"{name}.safetensors"
    else:
        path = Path(name).expanduser()
    advice = "use default, paper, or a file made by 'hairpin learn' or 'hairpin train'"
    if not path.is_file():
        raise UserError(f"no model {name!r}; {advice}")
    try:
        with safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})["hairpin"])
        if header["version"] > FORMAT_VERSION:
            raise UserError(f"{path} was made by a newer Hairpin; upgrade to open it")
        if header["architecture"] not in SHIPPED:
            raise ValueError(header["architecture"])
        header = upgraded(header)
        player = header["architecture"], dict(header["config"]), tuple(header.get("inputs", ()))
        return ModelFile(
            path,
            *player,
            header.get("conductor"),
            float(header.get("centre", 0)),
            header.get("gains"),
            frozenset(header.get("learned", ())),
        )
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise UserError(f"{path} is damaged or not a Hairpin model; {advice}") from None


def add_model(path: Path) -> str:
    """Copy a model into the models folder and return its name there, numbered if that is taken."""
    content = find_model(str(path)).path.read_bytes()
    stem = " ".join(path.stem.split())
    for name in chain([stem], (f"{stem} {number}" for number in count(2))):
        copy = models_folder() / f"{name}.safetensors"
        if name.lower() not in SHIPPED and (not copy.exists() or copy.read_bytes() == content):
            break
    write_atomically(copy, content)
    return name
