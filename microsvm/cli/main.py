"""The `microsvm` command, and the one place where a failure becomes a message and an exit code."""

import gc
import io
import os
import signal
import sys
import warnings
from typing import NoReturn

import click

from microsvm.cli.commands import COMMANDS
from microsvm.cli.sample_data import sample_data
from microsvm.errors import DataError, ReaderLeft, UsageError, WorkerDied
from microsvm.runtime.threads import start_blas_single
from microsvm.version import __version__

BAD_DATA, BAD_USAGE, INTERRUPTED, READER_LEFT, TERMINATED = 1, 2, 130, 141, 143


@click.group(
    commands=[*COMMANDS, sample_data],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, "-V", "--version", prog_name="microsvm", message="%(prog)s %(version)s")
def cli() -> None:
    """Classify tumours from gene-expression microarrays.

    Tables go to standard output, and messages to standard error. '-' stands for standard input or output.

    \b
    Example:
      microsvm sample-data data
      microsvm train data/golub_train.gct -l data/golub_train.cls -o golub.model
      microsvm predict golub.model data/golub_test.gct
    """


def main() -> NoReturn:
    start_blas_single()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    if sys.stderr is None:  # closed: messages have nowhere to go
        sys.stderr = io.StringIO()
    warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)  # the other threads are idle
    gc.set_threshold(200_000)  # collecting during the big imports frees nothing and takes a tenth of their time
    code = _run()
    gc.freeze()  # likewise on the way out
    sys.exit(code)


def _run() -> int:
    try:
        return cli.main(prog_name="microsvm", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort, KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except ReaderLeft:
        return READER_LEFT
    except Exception as error:
        if os.environ.get("MICROSVM_DEBUG"):
            raise
        return _fail(_explain(error), BAD_USAGE if isinstance(error, UsageError) else BAD_DATA)


def _explain(error: Exception) -> str:
    if isinstance(error, DataError | UsageError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory. Ask for more, or use fewer --jobs, samples or genes."
    if isinstance(error, WorkerDied):
        return "a worker was killed, most likely for lack of memory. Ask for more, or use fewer --jobs."
    return (
        f"unexpected {type(error).__name__}: {error}\n"
        "This is a bug. Please report it, with the output under MICROSVM_DEBUG=1."
    )


def _fail(message: str, code: int) -> int:
    from microsvm.wording import printable

    click.echo("Error: " + "\n".join(map(printable, message.split("\n"))), err=True)
    return code
