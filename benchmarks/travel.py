"""Models on other people's data, beyond the transfer table of `make reproduce`."""

import numpy as np
import pandas as pd
from trials import SHARED, STUDIES, cohort, each, heading, mean_of, row, study

import microsvm

INDEX = pd.read_csv(SHARED / "cohorts/index.tsv", sep="\t", keep_default_na=False)
INDEX = INDEX.set_index(INDEX.task + "/" + INDEX.cohort).query("task != 'bladder_batch'")


def gene_map(*names):
    return [SHARED / f"cohorts/maps/{name}.tsv.gz" for name in sorted(set(INDEX["map"][list(names)]) - {""})] or None


def balanced(right, truth):
    return pd.Series(np.asarray(right)).groupby(np.asarray(truth)).mean().mean()


def _small_and_foreign(first):
    matrix, sheet = cohort(first)
    model, rng = microsvm.train(matrix, sheet["class"], gene_map=gene_map(first), jobs=1), np.random.default_rng(0)
    tissue = INDEX.task.str.split("_").str[0]
    rows = []
    for second in INDEX.index.drop(first):
        is_same = INDEX.task[first] == INDEX.task[second]
        if (not is_same and {tissue[first], tissue[second]} & {"tissue"}) or (
            not is_same and tissue[first] == tissue[second]
        ):
            continue
        new, truth = cohort(second)

        def calls(part, transfer, maps=gene_map(second)):  # noqa: B008
            return model.predict(part, gene_map=maps, transfer=transfer, jobs=1)

        try:
            alone = calls(new, "sample")
        except microsvm.DataError:  # no gene is shared
            continue
        if alone.summary["genes_matched"] < 250:
            continue
        figures = {"task": INDEX.task[first]}
        if is_same:
            for size in (3, 10):
                parts = np.array_split(rng.permutation(new.columns), max(len(truth) // size, 1))[:12]
                table = pd.concat([calls(new[part[:size]], "cohort").table for part in parts]).set_index("sample")
                classes = truth["class"][table.index]
                figures[f"cohort {size}"] = balanced(table.call == classes, classes)
                figures[f"alone {size}"] = balanced(
                    alone.table.set_index("sample").call[table.index] == classes, classes
                )
            scrambled = pd.DataFrame(rng.permuted(new.to_numpy(), axis=0), new.index, new.columns)
            figures["scrambled"] = (calls(scrambled, "sample").table.confidence >= 0.9).mean()
        else:
            figures["foreign alone"] = (alone.table.confidence >= 0.9).mean()
            figures["foreign cohort"] = (calls(new, "cohort").table.confidence >= 0.9).mean()
        rows.append(figures)
    return rows


def small_cohorts():
    rows = pd.DataFrame([one for part in each(_small_and_foreign, INDEX.index) for one in part])
    by_task, overall = rows.groupby("task").mean().mean(), rows.mean(numeric_only=True)
    heading("Small cohorts: balanced accuracy", "Samples in the file", "--transfer sample", "--transfer cohort")
    for size in (3, 10):
        row(size, by_task[f"alone {size}"], by_task[f"cohort {size}"])
    heading("Samples that should get no confident call", "", "Calls at 0.9")
    row("Another tissue, --transfer sample", overall["foreign alone"])
    row("Another tissue, --transfer cohort", overall["foreign cohort"])
    row("Scrambled arrays", overall["scrambled"])


def _absent(name):
    matrix, labels = study(name)
    rng, changed = np.random.default_rng(0), []
    for half in (0, 1):
        inside = labels.groupby(labels).cumcount().to_numpy() % 2 == half
        model, new = microsvm.train(matrix.loc[:, inside], labels[inside], jobs=1), matrix.loc[:, ~inside]
        whole, level = model.predict(new, jobs=1).table.call, new.rank().mean(axis=1).fillna(0).to_numpy()
        orders = (rng.permutation(len(new)), np.argsort(level), np.argsort(-level))
        changed.append(
            [(model.predict(new.iloc[order[len(new) // 20 :]], jobs=1).table.call != whole).mean() for order in orders]
        )
    return np.mean(changed, axis=0)


def absent_genes():
    heading("Calls that change without 5% of the genes", "At random", "The lowest", "The highest")
    row(*mean_of(_absent, STUDIES))


def _panel(name):
    matrix, labels = study(name)
    return [microsvm.loocv(matrix, labels, panel=size, jobs=1).summary["accuracy"] for size in (None, 20)]


def panel():
    heading("Leave-one-out accuracy, over the studies", "Whole array", "A panel of 20")
    row(*mean_of(_panel, STUDIES))


PARTS = [small_cohorts, absent_genes, panel]
