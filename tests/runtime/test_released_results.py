"""The engine gives what release 0.1.0 gave, so that its stored runs can be replayed.

The digests were recorded by that release, from `digest_of_run(varied_case(seed).simulation())`.
"""

import json
from pathlib import Path

import pytest
from random_cases import digest_of_run, varied_case

DIGESTS = json.loads((Path(__file__).parents[1] / "samples/digests-0.1.0.json").read_text())
QUICK = 40


@pytest.mark.parametrize(
    "seed",
    [pytest.param(seed, marks=[pytest.mark.slow] if seed >= QUICK else []) for seed in range(400)],
)
def test_fingerprints_counts_and_traces_are_those_of_the_first_release(seed):
    engine = "trio" if seed % 8 == 7 else "compiled"
    simulation = varied_case(seed).simulation({"compatibility": "0.1.0"}, engine=engine)
    assert digest_of_run(simulation) == DIGESTS[seed]
