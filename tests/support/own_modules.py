"""A fixture for tests that import users' modules: each starts with nothing allowed or imported."""

import sys

import pytest

from weightmax.plugins import imports


@pytest.fixture(autouse=True)
def forgetful_imports(monkeypatch, tmp_path):
    monkeypatch.setattr(imports, "_allowed", {})
    monkeypatch.setattr(imports, "handed_over", {})
    monkeypatch.setattr(imports._neighbours, "_folders", {})
    yield
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
