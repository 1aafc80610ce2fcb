"""Whether, and how, the neurons of a trained network cooperate.

`study` runs the parts and gathers their tables, and `findings` says what those show. The parts are
`contribution` (on `trials`), `pay`, `gradient` and `activity`. `budget` decides how long each runs.
"""

lazy from weightmax.analysis.findings import Analysis
lazy from weightmax.analysis.study import analyze

__all__ = ["Analysis", "analyze"]
