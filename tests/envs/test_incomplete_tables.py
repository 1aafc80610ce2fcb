"""Tables of examples that lack a header, or some of their values."""

import numpy as np
import pandas as pd
import pytest
from graph_support import workbook, written

import weightmax
from weightmax import InputError, Supervised

GAPS = "mass;colour;note;kind\n1,5;red;;cat\nNA;red;;dog\n2,5;;;cat\n9;blue;;dog\n4;blue;;?\n"


def rows(env):
    """Each row's sensors and its answer."""
    examples = env.env_state.examples
    inputs = examples.inputs.reshape(examples.rows, -1).tolist()
    answers = [env.prediction(answer) for answer in examples.answers.ravel()]
    return list(zip(inputs, answers, strict=True))


@pytest.mark.parametrize(
    "text", ["5.1,3,a\n4.9,2,b\n", "# Flowers\n5.1 3 a\n4.9  2 b\n", "0,1,2\n5.1,3,a\n4.9,2,b\n"]
)
@pytest.mark.parametrize("target", [2, -1])
def test_a_file_with_no_header_has_its_columns_numbered(text, target):
    assert rows(Supervised(written("rows.csv", text), target)) == [([5.1, 3], "a"), ([4.9, 2], "b")]


def test_a_header_and_its_lack_are_not_mistaken_for_each_other():
    with pytest.raises(InputError, match="give the target's number from 0, or -1"):
        Supervised(written("rows.csv", "5.1,3,a\n4.9,2,b\n"), "species")
    with pytest.raises(InputError, match="'colour', 'kind' looks like a header"):
        Supervised(written("rows.csv", "colour,kind\nred,a\nblue,b\n"), -1)


def test_examples_can_be_in_a_spreadsheet():
    file = workbook("rows.xlsx", flowers=[["x", "y"], [0.1234567890123, "a"], [2, "b"]])
    assert rows(Supervised(file, "y")) == [([0.1234567890123], "a"), ([2], "b")]


def test_incomplete_rows_are_dropped_on_request():
    env = Supervised(written("rows.csv", GAPS), "kind", ignore="note", missing="drop")
    assert rows(env) == [([1.5, 0, 1], "cat"), ([9, 1, 0], "dog")]
    with pytest.raises(InputError, match="no complete row: column 'note' lacks 5 values"):
        Supervised("rows.csv", "kind", missing="drop")
    with pytest.raises(InputError, match="expected 'drop' or 'fill'"):
        Supervised("rows.csv", "kind", missing="mean")


def test_gaps_are_filled_with_the_median_or_the_commonest_label():
    env = Supervised(written("rows.csv", GAPS), "kind", ignore="note", missing="fill")
    assert [inputs for inputs, _ in rows(env)] == [[1.5, 0, 1], [2.5, 0, 1], [2.5, 0, 1], [9, 1, 0]]


def test_what_fills_a_gap_comes_from_the_training_rows_alone():
    x, y = np.append(np.arange(20.0) ** 2, np.nan), np.arange(21) % 2
    trained = Supervised(x, y, missing="fill", test_share=0.5)
    numbers = [row[0][0] for row in rows(Supervised(np.arange(21), y, test_share=0.5))]
    median = np.nanmedian(x[np.array(numbers, int)])
    assert median != np.nanmedian(x)
    result = weightmax.run({"episodes": 10, "network.hidden": [2]}, env=trained)
    test = Supervised([[np.nan], [1e6]], [0, 1], missing="fill")
    as_tested = test.as_test_of(trained.examples_shown, test)
    assert rows(as_tested) == [([median], 0), ([1e6], 1)]
    assert weightmax.evaluate(result, env=test).episodes == 100


@pytest.mark.parametrize(
    "column",
    [
        pd.array(["a", "b", pd.NA], "string"),
        pd.array([1, 2, pd.NA], "Int64"),
        pd.array([True, False, pd.NA], "boolean"),
        pd.Categorical(["a", "b", None]),
    ],
)
def test_a_missing_value_from_pandas_is_no_class_and_no_sensor(column):
    for frame in ({"x": column, "y": [0, 1, 1]}, {"x": [0, 1, 1], "y": column}):
        with pytest.raises(InputError, match=r"row 2: .* env\.options\.missing"):
            Supervised(pd.DataFrame(frame), "y")
        assert len(rows(Supervised(pd.DataFrame(frame), "y", missing="drop"))) == 2


def test_a_masked_value_is_missing():
    x, y = np.ma.masked_equal([1, 2, -999, 4], -999), np.ma.masked_equal(list("ab-a"), "-")
    for data, target in [(x, [0, 1, 1, 0]), (x.data, y)]:
        with pytest.raises(InputError, match=r"row 2: .* env\.options\.missing"):
            Supervised(data, target)
        kept = rows(Supervised(data, target, missing="drop"))
        assert [sensors for sensors, _ in kept] == [[1], [2], [4]]
