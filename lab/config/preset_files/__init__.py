"""The built-in experiments, a TOML file each. Listing them needs none of the heavy libraries."""

import tomllib
from pathlib import Path


def preset_files() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in Path(__file__).parent.glob("*.toml")))


def presets() -> dict[str, str]:
    """Each preset's name and description."""
    texts = {name: path.read_text("utf-8") for name, path in preset_files().items()}
    return {name: tomllib.loads(text)["description"] for name, text in texts.items()}
