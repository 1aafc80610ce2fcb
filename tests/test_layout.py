import ast
import re
import sys
import tomllib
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
        for name in re.findall(
            r"^\s*(?:lazy )?(?:from|import) weightmax\b\.?(\w*)", text, re.MULTILINE
        ):
            imported = name if name in LAYERS else "lab"
            assert LAYERS.index(imported) <= LAYERS.index(layer), f"{source} imports {imported}"


def names_used_in(layer):
    """Each imported module, and each dotted name that begins `numba.`, with its file."""
    for source in (ROOT / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((alias.name, source) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((f"{node.module}.{alias.name}", source) for alias in node.names)
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "numba":
                yield f"numba.{node.attr}", source


@pytest.fixture(scope="module")
def names_used():
    return {layer: list(names_used_in(layer)) for layer in LAYERS}


def test_only_jit_uses_the_internals_of_numba_and_llvmlite(names_used):
    import numba

    def is_internal(name):
        package, *parts = name.split(".")
        published = [*numba.__all__, "extending", "types"]
        return package == "llvmlite" or (package == "numba" and parts and parts[0] not in published)

    assert any(is_internal(name) for name, _ in names_used["jit"])
    assert [
        used for layer in LAYERS[1:] for used in names_used[layer] if is_internal(used[0])
    ] == []


def test_the_declared_dependencies_are_those_that_are_imported(names_used):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = project["dependencies"] + project["optional-dependencies"]["cluster"]
    imported = {name.split(".")[0] for used in names_used.values() for name, _ in used}
    imported -= {*sys.stdlib_module_names, "weightmax", "llvmlite"}  # Numba chooses its llvmlite.
    assert {re.match(r"[\w-]+", line)[0].replace("-", "_") for line in declared} == imported
