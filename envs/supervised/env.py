"""Supervised learning as a one-step environment: see a row, answer, and be paid minus the loss."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from weightmax.agents.errors import InputError
from weightmax.agents.rng import below, draw, key_at
from weightmax.envs.compiled import EnvState, KernelEnv, compiled_state_of
from weightmax.envs.hosted import Env
from weightmax.envs.supervised.coding import Coding
from weightmax.envs.supervised.datasets import table_of
from weightmax.envs.supervised.missing import coding_despite_missing, completed
from weightmax.jit.compile import Entry
from weightmax.jit.structs import Doubles, State, Struct


class Examples(Struct):
    rows: int
    features: int
    targets: int
    inputs: Doubles
    answers: Doubles

    def views(self) -> State:
        """Nothing here changes, so checkpoints need no copy."""
        return {}


class SupervisedState(EnvState):
    examples: Examples
    row: int


@Entry
def show_row(me: SupervisedState) -> None:
    examples = me.examples
    me.row = below(draw(me.seed, 0), examples.rows)
    for i in range(examples.features):
        me.observation[i] = examples.inputs[me.row * examples.features + i]


@Entry
def judge_class(me: SupervisedState) -> None:
    me.reward = 0.0 if me.action[0] == me.examples.answers[me.row] else -1.0
    me.terminated = True


@Entry
def judge_estimate(me: SupervisedState) -> None:
    examples, loss = me.examples, 0.0
    for i in range(examples.targets):
        loss += (me.action[i] - examples.answers[me.row * examples.targets + i]) ** 2
    me.reward = -loss / examples.targets
    me.terminated = True


class Supervised(KernelEnv):
    """An environment in which each episode shows a row drawn at random.

    Classification pays 0 for the right class and -1 for any other. Regression pays minus the
    squared error, measured in standard deviations of the target, so answering the mean earns -1.

    Args:
        data: A CSV file, a spreadsheet, a data frame or an array, with a row for each example.
        target: The column to predict (or several, for regression), or an array of the answers.
            For a file with no header, the column's number from 0, or -1 for the last.
        task: "classification" or "regression", if the answers do not make that plain.
        ignore: Columns to leave out.
        categories: Columns whose numbers are really labels.
        missing: "drop" leaves out the rows that lack a value. "fill" puts in the median or the
            commonest label of the training rows, and drops only the rows that lack an answer.
        test_share: The share of the rows that is held back, the same under every seed.
        split: "test" shows the rows that are held back, in place of the others.
        like: The training data, its `Supervised` or a run's `Result`, whose sensors, classes and
            scale are to be used. All the rows are then shown, unless `split` is "test".
            `evaluate` needs no `like`.

    Raises:
        InputError: A column is unknown, or a cell is missing or cannot be read.

    Example:
        >>> result = weightmax.run(env=weightmax.Supervised(X, y))
        >>> weightmax.evaluate(result, env=weightmax.Supervised(X_test, y_test)).mean_return
    """

    one_step = True
    scaled = False

    def __init__(
        self,
        data: Any = None,
        target: Any = None,
        *,
        task: str | None = None,
        ignore: str | Sequence[str] = (),
        categories: str | Sequence[str] = (),
        missing: str | None = None,
        test_share: float = 0.0,
        split: str = "train",
        like: Any = None,
        render_mode: str | None = None,
    ) -> None:
        table, targets = table_of(data, target)
        self.coding: Coding
        if isinstance(like, Coding):
            self.coding = like
        elif isinstance(like, Supervised):
            self.coding = like.coding
        elif isinstance(examples := getattr(like, "examples", None), dict):
            self.coding = Coding.from_plain(examples["coding"])
        else:
            model, names = (table, targets) if like is None else table_of(like, target)
            training = partial(_shown, test_share=test_share, split="train")
            self.coding = coding_despite_missing(
                model, names, training, missing, task, ignore, categories
            )
        table = completed(table, targets, self.coding, missing)
        self.features, self.classes = self.coding.features, self.coding.classes
        """What each sensor reports, and what each action answers (None for regression)."""
        inputs, answers = self.coding.inputs(table), self.coding.answers(table, targets)
        self.observation_space = spaces.Box(-np.inf, np.inf, inputs.shape[1:], np.float64)
        if self.classes is None:
            self.action_space = spaces.Box(-np.inf, np.inf, answers.shape[1:], np.float64)
        else:
            self.action_space = spaces.Discrete(len(self.classes))
        if split == "train" and not isinstance(like, Coding | None):
            test_share = 0.0
        shown = _shown(len(inputs), test_share, split)
        self.examples_shown: dict[str, Any] = {
            "coding": self.coding.plain(),
            "rows": len(inputs),
            "digest": hashlib.sha256(np.ascontiguousarray(inputs.T).data).hexdigest()[:16],
            "test_share": test_share,
            "split": split,
        }
        """What a result keeps, so that its network can be tested fairly."""
        inputs, answers = inputs[shown], answers[shown]
        rows = Examples(
            rows=len(inputs),
            features=inputs.shape[1],
            targets=answers.shape[1],
            inputs=inputs,
            answers=answers,
        )
        env_state = SupervisedState(
            examples=rows,
            action=np.zeros(rows.targets),
            observation=np.zeros(rows.features),
        )
        judge = judge_estimate if self.classes is None else judge_class
        super().__init__(env_state, show_row, judge, render_mode)

    def is_coded_as(self, trained: dict[str, Any]) -> bool:
        """Whether sensors and actions mean what they did when `examples_shown` were `trained`."""
        own, theirs = self.examples_shown["coding"], trained["coding"]
        return own == theirs and [*own["columns"]] == [*theirs["columns"]]

    def as_test_of(self, trained: dict[str, Any], outer: Env) -> Env:
        """These rows, coded as in the run whose `examples_shown` were `trained`.

        `outer` is this environment in its wrappers, and is returned if its coding is right already.
        """
        own, coding = self.examples_shown, Coding.from_plain(trained["coding"])
        if not self.is_coded_as(trained):
            if compiled_state_of(outer) is None:
                raise InputError(
                    "these rows are not coded as the training data was, and a wrapped Supervised "
                    "cannot be coded again; make it with `like`, the training data"
                )
            outer = self._remake(like=coding, test_share=own["test_share"])
            own = outer.examples_shown
        if own["digest"] == trained["digest"] and own["split"] != trained["split"]:
            seen, shown = (
                _shown(it["rows"], it["test_share"], it["split"]) for it in (trained, own)
            )
            if (seen & shown).any():
                raise InputError(
                    f"{(seen & shown).sum():,} of these {shown.sum():,} {own['split']} rows were "
                    f"trained on, since the run had test_share = {trained['test_share']}. "
                    f"Train with test_share = {own['test_share']}, or test on other data"
                )
        return outer

    def prediction(self, action: ArrayLike) -> Any:
        """An action as a label, or as numbers in the target's own units."""
        if self.classes is None:
            return self.coding.mean + self.coding.deviation * np.asarray(action)
        return self.classes[int(np.asarray(action).item())]


def _shown(rows: int, test_share: float, split: str) -> NDArray[np.bool_]:
    """The same rows are held back under every seed."""
    if split not in ("train", "test"):
        raise InputError(f"split = {split!r}: expected 'train' or 'test'")
    if (
        type(test_share) is bool
        or not isinstance(test_share, int | float)
        or not 0 <= test_share < 1
    ):
        raise InputError(f"test_share = {test_share!r}: expected a number from 0 to below 1")
    shown = np.full(rows, split == "train")
    shuffled = np.argsort(key_at(np.uint64(0), np.arange(rows)))
    shown[shuffled[: round(rows * test_share)]] = split == "test"
    if not shown.any():
        raise InputError(f"test_share = {test_share} leaves none of {rows} rows to {split} on")
    return shown
