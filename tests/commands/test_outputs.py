"""Nothing is lost when things go wrong."""

import os
import pty
import resource
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from helpers import GOLUB, MICROSVM, make_data, run, table, write_study

pytestmark = pytest.mark.usefixtures("here")

LONG = [MICROSVM, "permtest", *map(str, GOLUB), "--permutations", "1500000", "-j", "2"]


def shell(script):
    environment = os.environ | {"MICROSVM": MICROSVM, "EXPR": str(GOLUB[0]), "LABELS": str(GOLUB[2])}
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=environment, timeout=60)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("how", "code"), [("ctrl-c", 130), ("term", 143), ("kill", -9), ("kill a worker", 1)])
def test_a_stopped_run_leaves_the_old_output_and_no_workers(how, code):
    Path("out.tsv").write_text("old")
    process = psutil.Popen(
        [*LONG, "-o", "out.tsv"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: len(process.children()) == 2)
    workers = process.children()
    stop = {
        "ctrl-c": lambda: os.killpg(process.pid, signal.SIGINT),
        "term": process.terminate,
        "kill": process.kill,
    }
    stop.get(how, workers[0].kill)()
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == code
    wait_until(lambda: all(map(is_gone, workers)))
    assert os.listdir() == ["out.tsv"]
    assert Path("out.tsv").read_text() == "old"


def test_a_full_disk_leaves_every_old_output():
    for name in ("out.tsv", "summary.json"):
        Path(name).write_text("old")
    done = run(
        "normalize",
        GOLUB[0],
        "-o",
        "out.tsv",
        "--summary",
        "summary.json",
        code=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert "out.tsv: cannot be written" in done.stderr
    assert "No space left" in run("normalize", GOLUB[0], "-o", "/dev/full", "--summary", "summary.json", code=1).stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        "out.tsv": "old",
        "summary.json": "old",
    }


def test_head_ends_the_run_quietly_and_keeps_the_other_outputs():
    done = shell('$MICROSVM normalize $EXPR -q --summary summary.json | head -1; echo "${PIPESTATUS[0]}"')
    assert done.stdout.splitlines()[1] == "141"
    assert done.stderr == ""
    assert Path("summary.json").exists()


def test_bad_outputs_are_refused_before_the_input_is_read():
    Path("input").write_text("not even a table")
    Path("link").symlink_to("input")
    for output, code, message in (
        ("link", 2, "would overwrite the input"),
        ("no/folder", 1, "cannot be written"),
        (".", 2, "is a folder"),
    ):
        assert message in run("normalize", "input", "-o", output, code=code).stderr
    assert "two outputs" in run("normalize", "input", "-o", "x", "--summary", "./x", code=2).stderr
    assert "would overwrite" in shell("$MICROSVM normalize - -o input < input").stderr
    assert Path("input").read_text() == "not even a table"


def test_pipes_of_every_kind():
    done = shell(
        """set -e
        $MICROSVM select $EXPR -l $LABELS --genes 4 -o plain
        gzip -c $EXPR | $MICROSVM select - -l <(cat $LABELS) --genes 4 -o /dev/stdout > redirected
        mkfifo in out; cat $EXPR > in & cat out > named &
        $MICROSVM select in -l $LABELS --genes 4 -o out; wait
        $MICROSVM train $EXPR -l $LABELS --classifier wv -o - | $MICROSVM predict - $EXPR | wc -l"""
    )
    assert done.stdout == "27\n", done.stderr
    assert Path("plain").read_text() == Path("redirected").read_text() == Path("named").read_text()


def test_an_output_keeps_its_link_and_its_permissions():
    Path("real").touch(0o600)
    Path("link").symlink_to("real")
    run("inspect", GOLUB[2], "-o", "link")
    assert Path("link").is_symlink()
    assert Path("real").stat().st_mode & 0o777 == 0o600
    assert Path("real").read_text()


def test_a_job_too_large_for_memory_is_refused():
    study = write_study(*make_data(30_000, 2, classes=2))
    limit = 6 * 2**30
    done = run(
        "loocv",
        *study,
        "--folds",
        2,
        "-j",
        1,
        code=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)),
    )
    assert "GB more memory" in done.stderr


def test_names_stay_text():
    X, y = make_data(8, 6)
    names = ["=1+1", "a\tb", 'say "x"', "\x1b[31mred", "[bold]x", "-5", "@SUM(A1)", "+A1"]
    study = write_study(X, ["=A\x1b" if label == "A" else "[/b]" for label in y], samples=names)
    done = run("loocv", *study, "--classifier", "wv", env=os.environ | {"FORCE_COLOR": "1"})
    assert list(table(done)["sample"]) == [
        "'=1+1",
        "a\\tb",
        'say "x"',
        "\\x1b[31mred",
        "[bold]x",
        "-5",
        "'@SUM(A1)",
        "'+A1",
    ]
    assert set(table(done).truth) == {"'=A\\x1b", "[/b]"}
    assert "[/b]  " in done.stderr


def test_a_terminal_gets_a_progress_bar():
    reader, terminal = pty.openpty()
    process = subprocess.Popen(LONG, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    seen = b""
    try:
        while b"%" not in seen.partition(b"Permutations")[2]:
            seen += os.read(reader, 4096)
    finally:
        process.terminate()
        process.wait()
        os.close(reader)
    assert b"\x1b[" in seen
