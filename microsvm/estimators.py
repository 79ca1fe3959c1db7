"""scikit-learn estimators over the engine. `X` is samples x genes, and may hold NaN.

Parameters are named after the command line's options, and give its numbers.
"""

from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from microsvm.engine.arrays import Floats, Mask
from microsvm.engine.calls import Calls
from microsvm.engine.fitting import training_set, tune
from microsvm.engine.normalisation import Rank, apply_steps
from microsvm.engine.parallel import Workers
from microsvm.engine.recipe import UNIVARIATE, Recipe, parse_steps
from microsvm.engine.scale import check_clipping
from microsvm.engine.selection import for_single_genes, select_genes, union
from microsvm.engine.study import Study, arrange
from microsvm.engine.training import train
from microsvm.errors import DataError


class _Estimator(BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: Any, y: Any = "no_validation", *, reset: bool) -> Any:
        return validate_data(self, X, y, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")

    def _study(self, X: Any, y: Any, groups: Any) -> tuple[Study, Any]:
        X, y = self._checked(X, y, reset=True)
        check_classification_targets(y)
        check_consistent_length(y, groups)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise DataError("y has only one class, and at least two are needed")
        order = np.argsort(getattr(self, "feature_names_in_", np.arange(X.shape[1])), kind="stable")
        labels = [f"{code:09}" for code in codes]  # sorts as the classes do
        return arrange(X.T, labels, gene_rows=order, groups=None if groups is None else list(groups)), classes

    def _recipe(self, study: Study, **fixed: Any) -> Recipe:
        given = self.get_params() | fixed
        steps = given["normalize"]
        given["normalize"] = parse_steps(steps) if isinstance(steps, str) else steps and tuple(steps)
        given["class_weight"] = "balanced" if given["balanced"] else "none"
        given["seed"] = given["random_state"] or 0
        recipe = Recipe(**{field.name: given[field.name] for field in fields(Recipe) if field.name in given})
        recipe = recipe.settled(len(study.values))
        check_clipping(study.values, recipe)
        return recipe


class _Classifier(ClassifierMixin, _Estimator):
    _kind: ClassVar[str]

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Samples that share a value in `groups` stay together in the inner folds."""
        study, self.classes_ = self._study(X, y, groups)
        trained = train(study, self._recipe(study, classifier=self._kind), Workers())
        self.model_ = trained.model
        self.needed_ = study.gene_rows[trained.needed]
        self.support_ = np.isin(np.arange(self.n_features_in_), study.gene_rows[trained.used])
        return self

    def _calls(self, X: Any) -> Calls:
        check_is_fitted(self)
        return self.model_.predict(self._checked(X, reset=False).T[self.needed_])

    def predict(self, X: Any) -> Any:
        predicted = self._calls(X).scores.predicted
        return self.classes_[predicted]

    def decision_function(self, X: Any) -> Floats:
        """For two classes, the score of `classes_[1]`; for more, samples x classes."""
        by_class = self._calls(X).scores.by_class
        return by_class[:, 1] if len(self.classes_) == 2 else by_class

    def confidence(self, X: Any) -> Floats:
        """The estimated probability that each prediction is right. For an outlier, it is that of a guess."""
        return self._calls(X).confidence


class SVMClassifier(_Classifier):
    """The recipe of `microsvm train`: normalisation, gene selection, tuning and an SVM (Mukherjee 2003).

    `balanced=True` is `--class-weight balanced`, and `random_state` is `--seed`. After `fit`, `support_`
    marks the genes that the SVM reads.
    """

    _kind = "svm"

    def __init__(
        self,
        *,
        normalize: str | None = None,
        select: str = "none",
        genes: int | str | None = None,
        kernel: str = "linear",
        degree: int = Recipe.degree,
        sigma: float | str = Recipe.sigma,
        C: float | str = Recipe.C,
        multiclass: str = Recipe.multiclass,
        balanced: bool = False,
        random_state: int = Recipe.seed,
    ) -> None:
        _store(locals())


class SVMTreeClassifier(_Classifier):
    """The recipe of `microsvm svmtree` (Pang et al. 2006). Otherwise like `SVMClassifier`."""

    _kind = "svmtree"

    def __init__(
        self,
        *,
        normalize: str | None = None,
        select: str = "none",
        genes: int | str | None = None,
        kernel: str = "poly",
        degree: int = Recipe.degree,
        sigma: float | str = Recipe.sigma,
        C: float | str = Recipe.C,
        multiclass: str = Recipe.multiclass,
        balanced: bool = False,
        dthr: float | None = None,
        overlap: float = Recipe.overlap,
        max_error: float = Recipe.max_error,
        min_node: int = Recipe.min_node,
        max_depth: int = Recipe.max_depth,
        random_state: int = Recipe.seed,
    ) -> None:
        _store(locals())

    def paths(self, X: Any) -> list[str]:
        """The end node that each sample reaches, such as `root/2/1`."""
        return self._calls(X).scores.paths or []


class RankNormalizer(OneToOneFeatureMixin, TransformerMixin, _Estimator):
    """Within each sample, the normal quantile of (average rank - 0.5) / genes. NaN stays NaN."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self._checked(X, reset=True)
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        return apply_steps([Rank()], self._checked(X, reset=False).T).T


class GeneSelector(SelectorMixin, _Estimator):
    """The genes that `microsvm select` picks. `method` is s2n, t, rfe or radius-margin.

    `normalize` applies only to choosing them: `transform` returns the values as they were given. After
    `fit`, `rankings_` has the chosen columns of each two-class problem, best first, and `scores_` their scores.
    """

    def __init__(
        self,
        *,
        method: str = "s2n",
        genes: int | str = 50,
        normalize: str | None = None,
        kernel: str = "linear",
        degree: int = Recipe.degree,
        sigma: float | str = Recipe.sigma,
        C: float | str = Recipe.C,
        multiclass: str = Recipe.multiclass,
        balanced: bool = False,
        random_state: int = Recipe.seed,
    ) -> None:
        _store(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        study, self.classes_ = self._study(X, y, groups)
        recipe = self._recipe(study, select=self.method)
        if self.normalize is None and self.method in UNIVARIATE:
            recipe = for_single_genes(recipe, study.values, study.labels)
        cohort, everyone = study.cohort(recipe), np.arange(len(study.labels))
        _, training = training_set(cohort, everyone, study.labels)
        rankings, _ = select_genes(training, tune(cohort, everyone, study.labels, recipe))
        columns = study.gene_rows[training.features.genes]
        shown = [ranking.for_display() for ranking in rankings]
        self.rankings_ = [columns[ranking.genes] for ranking in shown]
        self.scores_ = [ranking.scores for ranking in shown]
        self.support_ = np.isin(np.arange(self.n_features_in_), columns[union(rankings)])
        return self

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.support_


def _store(arguments: dict[str, Any]) -> None:
    """Keep a constructor's parameters as attributes, which is all that scikit-learn allows it to do."""
    vars(arguments["self"]).update({name: value for name, value in arguments.items() if name != "self"})
