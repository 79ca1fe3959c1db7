"""scikit-learn estimators over the engine. `X` is samples x genes, and may hold NaN.

Parameters are named after the command line's options, and give its numbers.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from microsvm.engine.arrays import Floats, Ints, Mask, codes_of
from microsvm.engine.fitting import training_set, tune
from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.preprocessing.ranks import Rank
from microsvm.engine.preprocessing.scale import scale_of
from microsvm.engine.preprocessing.steps import apply_steps, check_steps
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import CLASSIFIERS, SELECTORS, SETTINGS, Needs
from microsvm.engine.selectors.selection import for_single_genes, select_genes
from microsvm.engine.study import Genes, Samples, Study
from microsvm.engine.training import train_model
from microsvm.engine.trust.calls import Calls
from microsvm.errors import DataError
from microsvm.runtime.threads import one_blas_thread
from microsvm.runtime.workers import Workers


class _Estimator(BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: Any, y: Any = "no_validation", *, reset: bool) -> Any:
        return validate_data(self, X, y, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")


@dataclass(kw_only=True, eq=False, repr=False)
class _Learner(_Estimator):
    normalize: str | None = None
    kernel: str = "linear"
    degree: int = SETTINGS["degree"].default
    sigma: float | str = SETTINGS["sigma"].default
    C: float | str = SETTINGS["C"].default
    multiclass: str = Recipe.multiclass
    balanced: bool = False
    random_state: int = Recipe.seed

    def _study(self, X: Any, y: Any, groups: Any) -> tuple[Study, Ints]:
        """Also each gene's column in `X`."""
        X, y = self._checked(X, y, reset=True)
        check_classification_targets(y)
        check_consistent_length(y, groups)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError("y has only one class, and at least two are needed")
        genes = Genes.of(list(getattr(self, "feature_names_in_", _sortable(range(X.shape[1])))))
        study = Study(X.T, genes, Samples.of(_sortable(range(len(X))))).labelled(_sortable(codes))
        study = study if groups is None else study.with_patients(codes_of(list(groups)))
        return study.arranged().with_copies_joined(), genes.standard_order()

    def _recipe(self, study: Study, **fixed: Any) -> Recipe:
        given = self.get_params()
        given |= {"class_weight": "balanced" if given["balanced"] else "none", "seed": given["random_state"] or 0}
        recipe = Recipe.of(given | fixed).settled(scale_of(study.values))
        check_steps(study, recipe)
        return recipe


def _sortable(numbers: Iterable[int]) -> list[str]:
    return [f"{number:09}" for number in numbers]


@dataclass(kw_only=True, eq=False, repr=False)
class _Classifier(ClassifierMixin, _Learner):
    _kind: ClassVar[str]
    select: str = "none"
    genes: int | str | None = None

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Samples that share a value in `groups` stay together in the inner folds."""
        study, columns = self._study(X, y, groups)
        with one_blas_thread():
            trained = train_model(study, self._recipe(study, classifier=self._kind), Workers())
        self.model_, self.needed_ = trained.model.predictor, columns[trained.needed]
        self.used_ = self.needed_[trained.model.used]
        self.support_ = np.isin(np.arange(self.n_features_in_), self.used_)
        return self

    @property
    def coef_(self) -> Floats:
        """Two-class problems x genes: a linear model's weights on the normalised values, with 0 for an unused gene."""
        if (weights := self.model_.classifier.linear_weights()) is None:
            raise AttributeError("coef_ is only available for a linear SVM")
        result = np.zeros((weights.shape[1], self.n_features_in_))
        result[:, self.used_] = weights.T
        return result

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

    def predict_proba(self, X: Any) -> Floats:
        """Samples x classes. The threshold of `predict` favours a rare class, which may not be the likeliest."""
        return self._calls(X).probabilities

    def confidence(self, X: Any) -> Floats:
        """The estimated probability that each prediction is right. For an outlier, it is that of a guess."""
        return self._calls(X).confidence


class SVMClassifier(_Classifier):
    """The recipe of `microsvm train`: normalisation, gene selection, tuning and an SVM (Mukherjee 2003).

    `balanced=True` is `--class-weight balanced`, and `random_state` is `--seed`. After `fit`, `support_`
    marks the genes that the SVM reads.
    """

    _kind = "svm"


@dataclass(kw_only=True, eq=False, repr=False)
class SVMTreeClassifier(_Classifier):
    """The recipe of `microsvm svmtree` (Pang et al. 2006). Otherwise like `SVMClassifier`."""

    _kind = "svmtree"
    kernel: str = "poly"
    C: float | str = CLASSIFIERS["svmtree"].defaults["C"]
    dthr: float | None = None
    overlap: float = SETTINGS["overlap"].default
    max_error: float = SETTINGS["max_error"].default
    min_node: int = SETTINGS["min_node"].default
    max_depth: int = SETTINGS["max_depth"].default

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


@dataclass(kw_only=True, eq=False, repr=False)
class GeneSelector(SelectorMixin, _Learner):
    """The genes that `microsvm select` picks. `method` is s2n, t, rfe or radius-margin.

    `normalize` applies only to choosing them: `transform` returns the values as they were given. After
    `fit`, `rankings_` has the chosen columns of each two-class problem, best first, and `scores_` their scores.
    """

    method: str = "s2n"
    genes: int | str = 50

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        study, columns = self._study(X, y, groups)
        recipe = self._recipe(study, select=self.method)
        if self.normalize is None and Needs.MOMENTS in SELECTORS[recipe.select].needs:
            recipe = for_single_genes(recipe, study)
        cache, everyone = FeatureCache(study, recipe), np.arange(len(study.labels))
        with one_blas_thread():
            _, training = training_set(cache, everyone, study.labels)
            selection = select_genes(training, tune(cache, everyone, study.labels, recipe))
        columns = columns[training.features.genes]
        shown = [ranking.for_display() for ranking in selection.rankings]
        self.rankings_ = [columns[ranking.genes] for ranking in shown]
        self.scores_ = [ranking.scores for ranking in shown]
        self.support_ = np.isin(np.arange(self.n_features_in_), columns[selection.genes])
        return self

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.support_
