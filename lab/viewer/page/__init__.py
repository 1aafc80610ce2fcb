"""The page's own files, and joining them with a run's content into one file.

`main.js` starts the page. `state.js` holds the moment and the selection, and every panel draws
itself from that alone. The scripts are JavaScript modules. A page that is opened from a file cannot
import others, so they are joined in the order of their imports, and share one set of names.
"""

import json
import re
from graphlib import TopologicalSorter
from importlib.resources import files
from typing import Any

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)


def html_of(content: dict[str, Any]) -> str:
    parts = {
        "style": _read("page.css"),
        # With no "<" in it, no name can end the element that holds it.
        "content": json.dumps(content, allow_nan=False).replace("<", "\\u003c"),
        "script": _joined_scripts(),
    }
    return re.sub(r"/\* (\w+) \*/", lambda gap: parts[gap[1]], _read("page.html"))


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _joined_scripts() -> str:
    names = sorted(file.name for file in files(__name__).iterdir() if file.name.endswith(".js"))
    scripts = {name: _read(name) for name in names}
    order = TopologicalSorter({name: _IMPORT.findall(text) for name, text in scripts.items()})
    return "\n".join(_IMPORT.sub("", scripts[name]) for name in order.static_order())
