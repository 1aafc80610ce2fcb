"""What the tests of reports share."""

import csv
import html
import itertools
import re
from pathlib import Path

import numpy as np

from weightmax.reports.points import axes_of, results_by_point
from weightmax.sweeps import Curve, Run, Sweep
from weightmax.sweeps.results import PlannedPoint

MARKUP = ["</script><b>", r"$\nosuch^$", "_hidden\x1b", "=1+1"]


def made_up(value, axes, seeds=4, inputs=None):
    """A sweep with `value(*place, seed)` as each return. It may also be "failed" or "not run"."""
    runs, planned = [], []
    for place in itertools.product(*axes.values()):
        settings = dict(zip(axes, place, strict=True))
        planned.append(PlannedPoint(settings, inputs or {}, {}))
        for seed in range(seeds):
            if (returned := value(*place, seed)) == "failed":
                runs.append(Run(settings, seed, error="it diverged"))
            elif returned != "not run":
                curve = Curve(np.arange(1, 4), np.arange(1, 4), np.full(3, float(returned)))
                summary = {"episodes": 3, "steps": 3, "mean_return": returned}
                runs.append(Run(settings, seed, summary | {"final_return": returned}, curve))
    return Sweep(
        "made up",
        list(axes),
        runs,
        shared=inputs or {},
        missing=len(planned) * seeds - len(runs),
        seeds=list(range(seeds)),
        planned=planned,
    )


def drawn(figure, sweep, column="mean_return"):
    points = results_by_point(sweep)
    return figure(points, axes_of(points), column)


def text_of(page):
    """What a reader sees, with ` | ` after each cell."""
    body = Path(page).read_text("utf-8").partition("</style>")[2]
    return html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</(td|th|dt|dd)>", " | ", body)))


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
