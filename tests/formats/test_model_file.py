import contextlib
import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import GOLUB, ROOT, run, table
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from microsvm.errors import DataError
from microsvm.formats.models.file import FORMAT_VERSION, read_model, write_model

pytestmark = pytest.mark.usefixtures("here")

KEPT = ROOT / "tests/models"
MODELS = sorted(KEPT.glob("v*/*.model"))


def rewritten(source, edit):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile("edited", "w") as new:
        document = json.loads(old.read("model.json"))
        edit(document)
        for name in old.namelist():
            new.writestr(name, json.dumps(document) if name == "model.json" else old.read(name))
    return "edited"


def test_a_model_of_each_format_version_is_kept():
    assert {path.parent.name for path in MODELS} == {f"v{version}" for version in range(1, FORMAT_VERSION + 1)}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_kept_models_give_the_calls_that_they_gave(path):
    ours, kept = table(run("predict", path, KEPT / "new.tsv")), table(path.with_suffix(".tsv"))
    pd.testing.assert_frame_equal(ours[list(kept)], kept, rtol=1e-4)


def test_the_same_bytes_on_every_run_and_after_reading_back(golub_model):
    run("train", *GOLUB, "-o", "again", "-j", 1)
    stream = io.BytesIO()
    write_model(read_model("again")[0], stream)
    assert Path("again").read_bytes() == golub_model.read_bytes() == stream.getvalue()


def test_a_linear_model_holds_no_profiles_and_no_sample_names(golub_model):
    with zipfile.ZipFile(golub_model) as archive:
        sizes = [member.file_size for member in archive.infolist() if member.filename != "model.json"]
        assert max(sizes) == 8 * 3051 * 2  # the two classes' means
        assert b"G01" not in archive.read("model.json").replace(b"HG01", b"")


def test_a_newer_model_says_so():
    with pytest.raises(DataError, match=r"newer release.*Upgrade"):
        read_model(rewritten(MODELS[0], lambda document: document.update(format_version=FORMAT_VERSION + 1)))


def test_a_model_cannot_run_code():
    class Payload:
        def __reduce__(self):
            return open, ("ran", "w")

    Path("pickled").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(DataError, match="not a microsvm model"):
        read_model("pickled")
    for part in (
        {"type": "builtins.open", "file": "ran", "mode": "w"},
        {"array": "arrays/0", "dtype": "|O", "shape": [1]},
    ):
        with pytest.raises(DataError, match="damaged"):
            read_model(rewritten(MODELS[0], lambda document, part=part: document["content"].update(used=part)))
    assert not Path("ran").exists()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.sampled_from(MODELS), st.floats(0, 0.999), st.booleans())
def test_a_damaged_model_is_refused_or_unharmed(path, where, truncate):
    data = bytearray(path.read_bytes())
    place = int(where * len(data))
    data[place] ^= 0x10
    Path("damaged").write_bytes(data[:place] if truncate else data)
    with contextlib.suppress(DataError):
        damaged, whole = io.BytesIO(), io.BytesIO()
        write_model(read_model("damaged")[0], damaged)
        write_model(read_model(path)[0], whole)
        assert damaged.getvalue() == whole.getvalue()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(
    st.sampled_from(MODELS),
    st.randoms(use_true_random=False),
    st.sampled_from([None, -1, 10**9, "x", [], {}]),
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_edited_model_is_refused_or_still_predicts(path, random, value):
    def edit(node):
        key = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if isinstance(node[key], dict | list) and node[key] and random.random() < 0.9:
            edit(node[key])
        else:
            node[key] = value

    try:
        saved, _ = read_model(rewritten(path, lambda document: edit(document["content"])))
    except DataError:
        return
    with contextlib.suppress(DataError):
        values = np.random.default_rng(0).lognormal(5, 1, (len(saved.genes.ids), 30))
        assert saved.predictor.predict(values).scores.by_class.shape == (30, len(saved.classes))


def test_a_class_name_with_an_escape_is_damage():
    with pytest.raises(DataError, match="damaged"):
        read_model(rewritten(MODELS[-1], lambda document: document["content"]["classes"].__setitem__(0, "\x1b[2J")))
