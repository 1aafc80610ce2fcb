import re
from pathlib import Path

import weightmax

PAGE = (Path(__file__).parent.parent / "docs" / "runs.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_experiment_file_carries_out_its_interventions():
    Path("page.toml").write_text(*blocks("toml"))
    simulation = weightmax.Simulation("page.toml")
    assert simulation.run().messages["expired"] == 0
    assert len(simulation.surgeon.done) == 3


def test_the_python_examples_run():
    names = {}
    for block in blocks("python"):
        exec(block, names)
    assert names["action"] in (0, 1) and names["simulation"].finished
