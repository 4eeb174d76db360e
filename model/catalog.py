"""Finds model files and reads what they are, without torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from .errors import UserError

FORMAT_VERSION = 1
SHIPPED = ("default", "paper")


@dataclass(frozen=True)
class ModelFile:
    path: Path
    architecture: str  # default or paper
    config: dict[str, Any]

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def needs_bars(self) -> bool:
        return self.architecture == "paper"


def find_model(name_or_file: str | None) -> ModelFile:
    name = name_or_file or "default"
    if name.lower() in SHIPPED:
        path = Path(__file__).parent / "weights" / f"{name.lower()}.safetensors"
    else:
        path = Path(name).expanduser()
    cure = "use default, paper, or a file made by 'hairpin learn' or 'hairpin train'"
    if not path.is_file():
        raise UserError(f"no model {name!r}; {cure}")
    try:
        with safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})["hairpin"])
        if header["version"] > FORMAT_VERSION:
            raise UserError(f"{path} was made by a newer Hairpin; upgrade to open it")
        if header["architecture"] not in SHIPPED:
            raise ValueError(header["architecture"])
        return ModelFile(path, header["architecture"], dict(header["config"]))
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise UserError(f"{path} is damaged or not a Hairpin model; {cure}") from None
