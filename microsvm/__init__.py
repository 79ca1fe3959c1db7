"""Classify tumours from gene-expression microarrays with support vector machines.

The names below load NumPy and scikit-learn on first use, so importing the package is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from microsvm.version import __version__ as __version__

if TYPE_CHECKING:
    from microsvm.estimators import GeneSelector, RankNormalizer, SVMClassifier, SVMTreeClassifier
    from microsvm.formats.study_data import StudyData, read_study

__all__ = ["GeneSelector", "RankNormalizer", "SVMClassifier", "SVMTreeClassifier", "StudyData", "read_study"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'microsvm' has no attribute {name!r}")
    module = "formats.study_data" if name in ("StudyData", "read_study") else "estimators"
    return getattr(import_module(f"microsvm.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
