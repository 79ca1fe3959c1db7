"""A `--normalize` step is fitted on training samples, and can then be applied to any sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from microsvm.engine.arrays import CACHE_CELLS, Floats, Ints
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import STEPS, Method, Needs
from microsvm.engine.stored import stored
from microsvm.errors import DataError
from microsvm.runtime.threads import blocks, in_threads

if TYPE_CHECKING:
    from microsvm.engine.study import Study


class Lesson(NamedTuple):
    """What a step may learn from."""

    values: Floats  # of all the samples, after the steps before it
    samples: Ints  # the training columns
    labels: Ints | None  # theirs
    memo: dict[str, Any] | None = None  # shared by every lesson with these values

    def once(self, name: str, work: Callable[[], Any]) -> Any:
        """For work that treats each sample alone, and so is the same in every fold."""
        memo = {} if self.memo is None else self.memo
        return memo[name] if name in memo else memo.setdefault(name, work())


class Step:
    keeps_scale: ClassVar[bool] = False  # raw values stay raw, and logged ones logged
    has_few_forms: ClassVar[bool] = False  # most folds fit an equal step, and can share its result

    @classmethod
    def fit(cls, lesson: Lesson, recipe: Recipe) -> Step:
        """Only a step that is declared to need training may read the lesson."""
        return cls()

    @classmethod
    def check(cls, study: Study, before: Sequence[Method], recipe: Recipe) -> None:
        """Refuse values that make no sense for this step, which comes after those `before`."""

    def apply(self, values: Floats) -> Floats:
        raise NotImplementedError

    def for_genes(self, genes: Ints) -> Step:
        """The same for only these genes. A step that needs the whole array is never asked."""
        return self


@stored("keep")
@dataclass(frozen=True)
class Keep(Step):
    genes: Ints

    def apply(self, values: Floats) -> Floats:
        return values[self.genes]


def check_steps(study: Study, recipe: Recipe) -> None:
    methods = [STEPS[name] for name in recipe.steps]
    if recipe.scale.kind == "mixed" and not (methods and Needs.ONLY_ORDER in methods[0].needs):
        raise DataError("some of the files are logged and some are not. Start --normalize with rank, or leave it out.")
    for place, method in enumerate(methods):
        method.load().check(study, methods[:place], recipe)


def fit_steps(names: Sequence[str], lesson: Lesson, recipe: Recipe) -> tuple[list[Step], Floats]:
    """Fit the steps in turn on the training columns, and apply them to every column."""
    steps: list[Step] = []
    applied = 0
    for method in map(STEPS.__getitem__, names):
        if Needs.TRAINING in method.needs and applied < len(steps):
            lesson, applied = lesson._replace(values=apply_steps(steps[applied:], lesson.values), memo=None), len(steps)
        steps.append(method.load().fit(lesson, recipe))
    return steps, apply_steps(steps[applied:], lesson.values)


def apply_steps(steps: Sequence[Step], values: Floats) -> Floats:
    """The result has each gene's values side by side in memory. `values` is left as it is."""

    def through(part: Floats) -> Floats:
        for step in steps:
            part = step.apply(part)
        return part

    return through(values) if values.flags.c_contiguous and len(steps) <= 1 else by_samples(through, values)


def by_samples(function: Callable[[Floats], Floats], values: Floats) -> Floats:
    """Apply a function to a few samples at a time, on threads."""
    parts = blocks(values.shape[1], max(8, CACHE_CELLS // max(1, len(values)))) or [slice(0)]
    first = function(values[:, parts[0]])
    if len(parts) == 1:
        return np.ascontiguousarray(first)
    result = np.empty((len(first), values.shape[1]))
    result[:, parts[0]] = first

    def fill(samples: slice) -> None:
        result[:, samples] = function(values[:, samples])

    in_threads(fill, parts[1:])
    return result


def surviving_genes(steps: Sequence[Step], gene_count: int) -> Ints:
    """The input genes that come out of the steps."""
    genes: Ints = np.arange(gene_count)
    for step in steps:
        if isinstance(step, Keep):
            genes = genes[step.genes]
    return genes


def prune(steps: Sequence[Step], wanted: Ints) -> tuple[Ints, list[Step]]:
    """Of steps that treat each gene alone, the input genes and the steps that give the `wanted` output genes."""
    tail: list[Step] = []
    for step in reversed(steps):
        if isinstance(step, Keep):
            wanted = step.genes[wanted]
        else:
            tail.insert(0, step.for_genes(wanted))
    return wanted, tail
