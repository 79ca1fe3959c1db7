"""Classify tumours from gene expression with support vector machines.

Each command is a function of the same name. The names below load NumPy on first use, so importing the package is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from microsvm.version import __version__ as __version__

if TYPE_CHECKING:
    from microsvm.errors import DataError, UsageError
    from microsvm.estimators import GeneSelector, RankNormalizer, SVMClassifier, SVMTreeClassifier
    from microsvm.study_data import StudyData, read_study
    from microsvm.workflows.common.results import Model, Result
    from microsvm.workflows.compare import compare
    from microsvm.workflows.inspect import inspect
    from microsvm.workflows.loocv import loocv
    from microsvm.workflows.normalize import normalize
    from microsvm.workflows.permtest import permtest
    from microsvm.workflows.predict import predict
    from microsvm.workflows.qc import qc
    from microsvm.workflows.select import select
    from microsvm.workflows.svmtree import svmtree
    from microsvm.workflows.train import load_model, train

__all__ = [
    "DataError",
    "GeneSelector",
    "Model",
    "RankNormalizer",
    "Result",
    "SVMClassifier",
    "SVMTreeClassifier",
    "StudyData",
    "UsageError",
    "compare",
    "inspect",
    "load_model",
    "loocv",
    "normalize",
    "permtest",
    "predict",
    "qc",
    "read_study",
    "select",
    "svmtree",
    "train",
]
# Any other name is a command, in the module of that name.
_HOMES = {
    "errors": ("DataError", "UsageError"),
    "estimators": ("GeneSelector", "RankNormalizer", "SVMClassifier", "SVMTreeClassifier"),
    "study_data": ("StudyData", "read_study"),
    "workflows.common.results": ("Model", "Result"),
    "workflows.train": ("load_model",),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'microsvm' has no attribute {name!r}")
    module = next((home for home, names in _HOMES.items() if name in names), f"workflows.{name}")
    return getattr(import_module(f"microsvm.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
