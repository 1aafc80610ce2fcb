import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["jit", "agents", "envs", "runtime", "lab", "demos"]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    sources = list((ROOT / layer).rglob("*.py"))
    assert sources
    for source in sources:
        text = source.read_text("utf-8")
        for name in re.findall(r"^\s*(?:from|import) weightmax\b\.?(\w*)", text, re.MULTILINE):
            imported = name if name in LAYERS else "lab"
            assert LAYERS.index(imported) <= LAYERS.index(layer), f"{source} imports {imported}"
