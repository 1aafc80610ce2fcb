"""The log keeps all the values of every letter, in the same batch as its row."""

import numpy as np
import pytest
from probes import both_engines

from weightmax import Simulation
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.runtime.post.log import Tap


def logged_letters(capacity, engine):
    simulation, letters = Simulation("cnr-open", engine=engine), []

    def keep(rows):
        places = np.flatnonzero(rows["kind"] == EventKind.LETTER)
        *values, left_over = np.split(rows["letter_values"], np.cumsum(rows["cause"][places]))
        assert len(left_over) == 0
        assert [np.float32(each[0]) for each in values] == rows["value"][places].tolist()
        letters.extend(each.tolist() for each in values)

    tap = Tap(keep, capacity)
    simulation.society.listen(tap)
    simulation.advance(steps=5)
    tap.flush()
    return letters


@pytest.mark.parametrize("engine", both_engines)
def test_letters_are_logged_whole_even_if_wider_than_the_log(engine):
    letters = logged_letters(10_000, engine)
    offers = [values for values in letters if len(values) == 3]
    assert [observation for *_, observation in offers] == sorted([0, 1, 2, 3, 4] * 4)
    assert letters == logged_letters(2, engine) == logged_letters(7, engine)
