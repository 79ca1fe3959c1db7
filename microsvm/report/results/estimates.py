"""The estimates of accuracy, as blocks to read."""

from collections.abc import Callable, Sequence
from typing import Any

from microsvm.report.findings import Block, Grid, decimal, percent, span
from microsvm.wording import count

METHODS = (
    "Confidence is a softmax of the scores, with an offset for each class, fitted to held-out scores. "
    "The 95% interval for accuracy is "
    "Clopper-Pearson's, with each sample (or group, if any were given) counted once and, under cross-validation, the "
    "variance taken as 1.5 times the binomial. Each class's rates have the same; balanced accuracy's combines Wilson "
    "intervals, and the AUC's is DeLong's, on the logit scale under cross-validation, for groups and near 0 or 1. "
    "Under cross-validation, those two have twice the variance, and the AUC's uses Student's t."
)
WIDEST_CONFUSION = 20


def interval(estimates: dict[str, Any]) -> str:
    return span(estimates["accuracy_interval"])


def with_interval(estimates: dict[str, Any], key: str, form: Callable[[Any], str] = percent, words: str = "") -> str:
    reach = estimates[f"{key}_interval"]
    return f"{form(estimates[key])} ({words}{span(reach, form)})" if reach else form(estimates[key])


def estimate_blocks(estimates: dict[str, Any]) -> list[Block]:
    samples, repeats = estimates["samples"], estimates["repeats"]
    out_of = (
        f"{samples * repeats:,} calls ({repeats} repeats of {samples:,})" if repeats > 1 else count(samples, "sample")
    )
    area = with_interval(estimates, "auc", decimal)
    if estimates["auc"] != estimates["auc_pooled"]:
        area += f", as a mean over folds; {decimal(estimates['auc_pooled'])} with their scores pooled"
    within = estimates.get("balanced_accuracy_within_batches")
    headline = [
        ["Accuracy", with_interval(estimates, "accuracy", words="95% interval ")],
        ["Errors", f"{estimates['errors']:,} in {out_of}"],
        ["Majority baseline", percent(estimates["baseline_accuracy"])],
        ["Balanced accuracy", with_interval(estimates, "balanced_accuracy")],
        *[["Within batches", f"{percent(within)} balanced, which batch alone cannot raise"]] * (within is not None),
        ["AUC", area],
        ["Brier score", decimal(estimates["brier"])],
    ]
    kinds = {
        "made (not no-call)": {"fraction": estimates["coverage"], "accuracy": estimates["called_accuracy"]},
        f"confidence >= {estimates['confident']['threshold']}": estimates["confident"],
    }
    tiers = {f"{name} tier": tier for name, tier in (estimates["tiers"] or {}).items()}
    rates = ("sensitivity", "specificity", "ppv", "npv")
    by_class = [
        [name, str(row["samples"] * repeats), str(row["errors"]), *(percent(row[rate]) for rate in rates)]
        for name, row in estimates["by_class"].items()
    ]
    intervals = [
        [name, *(span(row[f"{rate}_interval"]) for rate in rates)] for name, row in estimates["by_class"].items()
    ]
    return [
        Grid(headline),
        Grid(_shares(kinds), ["Calls", "fraction", "accuracy"]),
        Grid(
            by_class,
            ["Class", "calls" if repeats > 1 else "samples", "errors", "sensitivity", "specificity", "PPV", "NPV"],
        ),
        Grid(intervals, ["95% intervals", "sensitivity", "specificity", "PPV", "NPV"], is_detail=True),
        _confusion(estimates["confusion"]["classes"], estimates["confusion"]["counts"]),
        *[Grid(_shares(tiers), ["By the SVM's margin", "fraction", "accuracy"], is_detail=True)] * bool(tiers),
    ]


def _shares(kinds: dict[str, Any]) -> list[list[str]]:
    return [[name, percent(kind["fraction"]), percent(kind["accuracy"])] for name, kind in kinds.items()]


def _confusion(classes: Sequence[str], counts: list[list[int]]) -> Block:
    if len(classes) > WIDEST_CONFUSION:
        return "The confusion matrix is too wide to show; --summary has it."
    headings = classes
    if sum(len(name) + 2 for name in classes) > 50:
        headings = [str(number) for number in range(1, len(classes) + 1)]
        classes = [f"{number} {name}" for number, name in zip(headings, classes, strict=True)]
    return Grid(
        [[name, *map(str, row)] for name, row in zip(classes, counts, strict=True)],
        ["True \\ predicted", *headings],
    )
