"""The manual's commands and the examples really run."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import GOLUB, MICROSVM, ROOT, SAMPLES, run, table

pytestmark = pytest.mark.usefixtures("here")

ENVIRONMENT = os.environ | {"PATH": f"{Path(MICROSVM).parent}{os.pathsep}{os.environ['PATH']}"}


def blocks_in(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def code_blocks(page, language):
    return blocks_in((ROOT / page).read_text(), language)


def output_of(*command, **settings):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=ENVIRONMENT, timeout=300, **settings
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def shell(script):
    return output_of("bash", "-euo", "pipefail", "-c", script)


def last_number(*python):
    run("sample-data", "data")
    return float(output_of(sys.executable, *python).split()[-1])


def follow(task):
    """Run one section of the tutorial, after the commands that it opens with."""
    opening, *sections = (ROOT / "docs/tutorial.md").read_text().split("\n## ")
    [section] = [text for text in sections if text.startswith(task + "\n")]
    return shell("".join(blocks_in(opening + section, "sh")))


def calls_in(output):
    return pd.read_csv(io.StringIO(output[output.index("sample\tpredicted\tcall") :]), sep="\t")


def test_the_readme_commands_run():
    script = "".join(block for block in code_blocks("README.md", "sh") if block.startswith("microsvm"))
    assert "sample\tpredicted\tcall" in shell(script)


def test_the_tutorial_on_one_cohort():
    assert set(calls_in(follow("One cohort")).call) >= {"ALL", "AML"}
    assert not table("qc.tsv").flag.any()


def test_the_tutorial_on_another_platform():
    calls = calls_in(follow("Another platform")).dropna(subset="truth")
    assert (calls.call == calls.truth).mean() > 0.85


def test_the_tutorial_on_several_studies():
    follow("Several studies")
    accuracy = table("studies.tsv").groupby("batch").correct.mean()
    assert len(accuracy) == 2
    assert accuracy.min() > 0.85


def test_the_tutorial_on_counts():
    assert "values\tread counts" in follow("RNA-seq")
    assert table("sex_genes.tsv").significant.sum() == 3
    assert table("sex.tsv").correct.mean() > 0.9


def test_the_tutorial_on_a_panel():
    calls = calls_in(follow("A panel"))
    assert len(pd.read_csv("assay.csv")) == 20
    assert set(calls.call) == {"ALL", "AML"}


@pytest.mark.parametrize("page", ["docs/tutorial.md", "docs/python.md"])
def test_the_python_examples_run(page):
    assert last_number("-c", "".join(code_blocks(page, "python"))) > 0.85


def test_the_first_release_s_tutorial_still_runs():
    assert "sample\tpredicted\tcall" in shell((ROOT / "tests/release_0_1/tutorial.sh").read_text())


def test_the_first_release_s_python_page_still_runs():
    assert last_number(ROOT / "tests/release_0_1/python_page.py") > 0.85


def extend(block, module, line):
    """A copy of the package, with one more module and one more line in the registry."""
    shutil.copytree(ROOT / "microsvm", "microsvm")
    Path("microsvm/engine", module).write_text(block)
    registry = Path("microsvm/engine/registry.py")
    opening = "CLASSIFIERS = {" if module.startswith("classifiers") else "STEPS = {"
    registry.write_text(registry.read_text().replace(opening, opening + line))


def accuracy_of_a_model(*options):
    output_of(sys.executable, "-m", "microsvm", "train", *GOLUB, *options, "-o", "model", "--summary", "summary.json")
    output_of(sys.executable, "-m", "microsvm", "predict", "model", *GOLUB, "-o", "calls.tsv")
    return table("calls.tsv").correct.mean()


def test_a_new_classifier_is_one_module_and_one_line():
    line = '"centroid": Method("classifiers.centroid:fit", "nearest centroid"),'
    assert line in (ROOT / "docs/architecture.md").read_text()
    extend(code_blocks("docs/architecture.md", "python")[0], "classifiers/centroid.py", line)
    assert accuracy_of_a_model("--classifier", "centroid") == 1


NESTED = """
from dataclasses import dataclass
from microsvm.engine.classifiers.base import Classifier, fit_classifier
from microsvm.engine.multiclass import Scores
from microsvm.engine.stored import stored

@stored("blend")
@dataclass(frozen=True)
class Blend(Classifier):
    first: Classifier
    second: Classifier
    share: float

    def score(self, queries):
        first, second = (part.score(queries).by_class for part in (self.first, self.second))
        return Scores(self.share * first + (1 - self.share) * second)

def fit(training, recipe):
    return Blend(*(fit_classifier(training, recipe, name) for name in ("svm", "knn")), recipe["share"])
"""


def test_a_new_classifier_may_be_tuned_and_contain_others():
    option = '{"share": Option("Of the SVM.", float, "cv", grid=(0.2, 0.8))}'
    extend(NESTED, "classifiers/blend.py", f'"blend": Method("classifiers.blend:fit", "blend", _SVM, {option}),')
    assert accuracy_of_a_model("--classifier", "blend", "--share", "cv") == 1
    assert json.loads(Path("summary.json").read_text())["chosen"]["share"] in (0.2, 0.8)


def test_a_new_step_is_one_module_and_one_line():
    [line] = re.findall(r'`("centre": .*,)`', (ROOT / "docs/architecture.md").read_text())
    extend(code_blocks("docs/architecture.md", "python")[1], "preprocessing/centre.py", line)
    assert accuracy_of_a_model("--normalize", "centre", "--genes", 20) == 1


def test_the_command_reference_is_current():
    assert output_of(sys.executable, ROOT / "docs/make_commands.py") == (ROOT / "docs/commands.md").read_text(), (
        "run make docs"
    )


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = target or page.name
            assert (page.parent / target).exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", (page.parent / target).read_text())
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_example_makefile_redoes_only_what_changed():
    run("sample-data", "data")
    make = [
        "make",
        "-j2",
        "--no-print-directory",
        "-f",
        ROOT / "examples/reanalysis/Makefile",
        "STUDIES=golub",
    ]
    assert output_of(*make).count("microsvm ") == 4
    Path("data/golub_test.gct").touch()
    assert re.findall(r"microsvm (\w+)", output_of(*make)) == ["predict"]


def test_the_example_pipeline():
    lines = output_of(ROOT / "examples/pipeline.sh", GOLUB[0], GOLUB[2], SAMPLES / "golub_test.gct").splitlines()
    assert lines[0] == "sample\tcall\tconfidence"
    assert len(lines) > 5
    assert all(float(line.split("\t")[2]) >= 0.9 for line in lines[1:])
