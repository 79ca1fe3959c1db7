"""The manual's commands and the examples really run."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import GOLUB, MICROSVM, ROOT, SAMPLES, run, table

pytestmark = pytest.mark.usefixtures("here")

ENVIRONMENT = os.environ | {"PATH": f"{Path(MICROSVM).parent}{os.pathsep}{os.environ['PATH']}"}


def code_blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


def output_of(*command, **settings):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=ENVIRONMENT, timeout=300, **settings
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_commands_run(page):
    script = "".join(block for block in code_blocks(page, "sh") if block.startswith("microsvm"))
    assert "sample\tpredicted\tcall" in output_of("bash", "-euo", "pipefail", "-c", script)


def test_the_python_example_runs():
    run("sample-data", "data")
    assert float(output_of(sys.executable, "-c", code_blocks("docs/python.md", "python")[0]).split()[-1]) > 0.85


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
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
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
