"""A results section with its tables and figures, for BCR-ABL in Chiaretti's leukemia study.

results.py DATA OUT, where DATA is the folder that `microsvm sample-data` fills.
"""

import sys
from pathlib import Path

import microsvm

data, out = map(Path, sys.argv[1:])
out.mkdir(parents=True, exist_ok=True)
shared = {"label_column": "class", "classes": "BCR-ABL,NEG", "where": "lineage=B", "positive": "BCR-ABL"}
shared |= {"labels": data / "chiaretti_samples.csv", "gene_map": data / "chiaretti_map.csv"}
train, test = data / "chiaretti_train.csv", data / "chiaretti_test.csv"


def rate(figures, key, form=".0%"):
    low, high = figures[f"{key}_interval"]
    return f"{figures[key]:{form}} (95% CI {low:{form}} to {high:{form}})"


def rates(summary):
    own = summary["by_class"]["BCR-ABL"]
    return f"sensitivity {rate(own, 'sensitivity')} and specificity {rate(own, 'specificity')}"


genes = microsvm.permtest(train, method="t", output=out / "genes.tsv", figures=out / "genes", **shared)
folds = microsvm.loocv(train, genes=50, permutations=99, folds=10, figures=out / "accuracy", **shared).summary
clinic = microsvm.compare(train, genes=50, covariates="age,sex", folds=10, **shared).summary
rivals = microsvm.compare(train, genes=50, classifiers="svm,pam,forest", trees=200, folds=10, **shared).table
model = microsvm.train(train, genes=50, sensitivity=0.9, output=out / "bcr_abl.model", **shared)
tested = model.predict(test, explain=out / "explained.tsv", output=out / "test_calls.tsv", **shared).summary

top = genes.table.dropna(subset="symbol").query("symbol != ''").drop_duplicates("symbol").head(3)
gain_low = clinic["auc_gain_interval"][0]
text = f"""# Results

Among {folds["samples"]} B-lineage patients, {genes.summary["significant"]} probe sets differed between BCR-ABL and
fusion-negative disease at a false discovery rate of 5%, led by
{", ".join(f"{row.symbol} (log2 fold change {row.log2fc:+.2f})" for row in top.itertuples())}.

![Volcano plot](genes/volcano.png)

A linear SVM on 50 genes, chosen anew in each of 10 folds, had an accuracy of {rate(folds, "accuracy")} and an AUC of
{rate(folds, "auc", ".2f")}, with {rates(folds)}; permutation p = {folds["p_value"]:.2g}.
On the same folds, accuracy was
{", ".join(f"{row.accuracy:.0%} for {row.classifier} ({row.verdict})" for row in rivals.itertuples())}.

![ROC curve](accuracy/roc_curve.png)

Age and sex alone gave an AUC of {rate(clinic["classifiers"]["clinical"], "auc", ".2f")}. The genes changed it by
{rate(clinic, "auc_gain", "+.2f")}, so they {"add" if gain_low > 0 else "are not shown to add"} to those variables.

The model was locked with its threshold placed for 90% sensitivity. In {tested["samples"]} further patients it had
an AUC of {rate(tested, "auc", ".2f")}, with {rates(tested)}.
"""
(out / "results.md").write_text(text)
print(text)
