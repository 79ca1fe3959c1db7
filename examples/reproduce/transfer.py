"""Train on each cohort and call every other of its task, with the installed command: transfer.py COHORTS FOLDER"""

import csv
import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from pathlib import Path
from statistics import mean

COHORTS, OUT = map(Path, sys.argv[1:3])
FEWEST_SHARED = 200
# Models that choose their genes among those that the second cohort measures.
PANELS = {
    "A panel of 20": ["--panel", "20"],
    "Top-scoring pairs, 20 genes": ["--classifier", "tsp", "--panel", "20"],
    "Top-scoring pairs": ["--classifier", "tsp"],
}


def microsvm(*arguments):
    command = ["microsvm", *map(str, arguments), "-q"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return list(csv.DictReader(done.stdout.splitlines(), delimiter="\t"))


def matrix(cohort):
    return COHORTS / cohort["task"] / f"{cohort['cohort']}.tsv.gz"


def maps(*cohorts):
    names = {cohort["map"] for cohort in cohorts} - {""}
    return [word for name in sorted(names) for word in ("--gene-map", COHORTS / "maps" / f"{name}.tsv.gz")]


def study(cohort):
    sheet = COHORTS / cohort["task"] / f"{cohort['cohort']}_samples.tsv"
    return [matrix(cohort), "-l", sheet, "--label-column", "class", "-j", 1]


def stem(*cohorts):
    return OUT / "+".join([cohorts[0]["task"], *(cohort["cohort"] for cohort in cohorts)])


def prepare(cohort):
    """Train the cohort's model, and return its genes."""
    microsvm("train", *study(cohort), *maps(cohort), "-o", f"{stem(cohort)}.model")
    genes = microsvm("inspect", f"{stem(cohort)}.model", "--list", "genes")
    symbols = {row.get("symbol", row["gene"]) for row in genes} - {""}
    Path(f"{stem(cohort)}.txt").write_text("\n".join(sorted(symbols)))
    return symbols


def calls_of(pair):
    first, second = pair

    def predict(model, *options):
        return microsvm("predict", model, *study(second), *maps(second), *options)

    whole, panel = f"{stem(first)}.model", f"{stem(*pair)}.model"
    calls = {"One sample at a time": predict(whole, "--transfer", "sample")}
    calls["With the cohort"] = predict(whole, "--transfer", "cohort")
    calls["With a cohort of one class"] = [
        row
        for name in sorted({row["truth"] for row in calls["With the cohort"]})
        for row in predict(whole, "--transfer", "cohort", "--where", f"class={name}")
    ]
    for name, options in PANELS.items():
        microsvm("train", *study(first), *maps(first), "--gene-list", f"{stem(second)}.txt", *options, "-o", panel)
        calls[name] = predict(panel)
    return calls


def balanced_accuracy(rows):
    """A sample with no call counts as an error."""
    classes = {row["truth"] for row in rows}
    return mean(mean(row["call"] == name for row in rows if row["truth"] == name) for name in classes)


def show(pairs, results):
    print(f"### Transfer: {len(pairs)} pairs of cohorts\n")
    print("| | Balanced accuracy | Called | Calls at 0.9 | Right among those | Worst pairs |\n" + "|---" * 6 + "|")
    for method in results[0]:
        by_task, by_pair = defaultdict(list), []
        for (first, second), calls in zip(pairs, results, strict=True):
            by_task[first["task"]].append(score := balanced_accuracy(calls[method]))
            by_pair.append((score, f"{first['cohort']} → {second['cohort']}"))
        rows = [row for calls in results for row in calls[method]]
        called = [row for row in rows if row["call"] != "no-call"]
        sure = [row for row in called if float(row["confidence"]) >= 0.9]
        shares = [mean(map(mean, by_task.values())), len(called) / len(rows), len(sure) / len(called)]
        shares.append(mean(row["call"] == row["truth"] for row in sure))
        worst = ", ".join(f"{name} {score:.0%}" for score, name in sorted(by_pair)[:2])
        print("|", " | ".join([method, *(f"{share:.1%}" for share in shares), worst]), "|")


if __name__ == "__main__":
    OUT.mkdir(parents=True, exist_ok=True)
    index = list(csv.DictReader((COHORTS / "index.tsv").read_text().splitlines(), delimiter="\t"))
    index = [cohort for cohort in index if sum(other["task"] == cohort["task"] for other in index) > 1]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        cohorts = list(zip(index, pool.map(prepare, index), strict=True))
        pairs = [
            (first, second)
            for (first, ours), (second, theirs) in permutations(cohorts, 2)
            if first["task"] == second["task"] and len(ours & theirs) >= FEWEST_SHARED
        ]
        show(pairs, list(pool.map(calls_of, pairs)))
