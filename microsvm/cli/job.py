"""One run of a command: its checked outputs, its messages, its workers and the writing of its results."""

import logging
import shlex
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from microsvm.cli.cores import cluster_client, granted_cores
from microsvm.engine import solver
from microsvm.engine.calls import Thresholds
from microsvm.engine.parallel import Workers, use_threads
from microsvm.errors import UsageError
from microsvm.formats.names import printable
from microsvm.formats.outputs import Writer, check_outputs, write_outputs
from microsvm.formats.tables import write_json, write_table
from microsvm.report.findings import PLOT_FORMATS, Findings
from microsvm.report.terminal import progress_bar, show
from microsvm.version import __version__

INPUTS = (
    "expression",
    "model",
    "file",
    "labels",
    "gene_list",
    "load_folds",
    "test",
    "test_labels",
    "collapse",
)
OUTPUTS = (
    "output",
    "table",
    "summary",
    "plot",
    "report",
    "save_folds",
    "gene_stability",
    "sample_stability",
    "learning_curve",
)

T = TypeVar("T")


class _Messages(logging.StreamHandler):  # type: ignore[type-arg]
    """Prints the log, and keeps its warnings for the summary and the report, which outlive the terminal."""

    def __init__(self) -> None:
        super().__init__()
        self.warnings: list[str] = []

    def format(self, record: logging.LogRecord) -> str:
        text = printable(record.getMessage())
        if record.levelno < logging.WARNING:
            return text
        if record.name != cluster_client.__module__:  # results must not depend on where they ran
            self.warnings.append(text)
        return f"Warning: {text}"


class Job(ExitStack):
    """`to_stdout` names the output that goes to standard output unless the user gives it a path."""

    def __init__(self, options: Mapping[str, Any], to_stdout: str | None = "output") -> None:
        super().__init__()
        self.options = options
        self.quiet: bool = options.get("quiet", False)
        self.paths: dict[str, str] = {name: options[name] for name in OUTPUTS if options.get(name) is not None}
        if to_stdout:
            self.paths.setdefault(to_stdout, "-")
        self._outputs: list[tuple[str, Writer]] = []
        self._plot_format = Path(self.paths.get("plot", "x.png")).suffix.lower().lstrip(".")
        if self._plot_format not in PLOT_FORMATS:
            raise UsageError(f"--plot {self.paths['plot']}: the name must end in .png, .svg or .pdf.")
        check_outputs(self.paths.values(), [options[name] for name in INPUTS if options.get(name)])

        self._messages = _Messages()
        logger = logging.getLogger("microsvm")
        logger.addHandler(self._messages)
        logger.setLevel(logging.WARNING if self.quiet else logging.INFO)
        self.cores: int = options.get("jobs") or granted_cores()
        use_threads(self.cores)

    def build(self, kind: type[T], **overrides: Any) -> T:
        """A dataclass, such as the recipe, from the options that have its fields' names."""
        names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
        return kind(
            **{name: value for name, value in self.options.items() if name in names and value is not None} | overrides
        )

    def thresholds(self) -> Thresholds:
        thresholds = self.build(Thresholds)
        if not 0 <= (thresholds.min_confidence or 0) <= 1:
            raise UsageError("--min-confidence is a probability from 0 to 1, such as 0.9.")
        if (band := thresholds.reject_between) and band[0] > band[1]:
            raise UsageError("--reject-between takes the lower score first, as in --reject-between -0.2 0.1.")
        return thresholds

    def given(self, *names: str) -> list[str]:
        """Those of the options that the user typed, as they are spelled."""
        context = click.get_current_context()
        typed = [name for name in names if context.get_parameter_source(name) == ParameterSource.COMMANDLINE]
        return [parameter.opts[-1] for parameter in context.command.params if parameter.name in typed]

    def workers(self, most: int | None = None) -> Workers:
        scheduler = self.options.get("scheduler")
        client = self.enter_context(cluster_client(scheduler)) if scheduler else None
        workers = Workers(min(self.cores, most or self.cores), client=client)
        if not self.quiet and sys.stderr.isatty():
            workers.progress = progress_bar
        return workers

    @contextmanager
    def loading_solver(self, needed: bool) -> Iterator[None]:
        """Import scikit-learn, which takes a second, on a spare core while the input is read."""
        if not needed or self.cores == 1:
            yield
            return
        import pyarrow.csv  # noqa: F401  (two threads must not import it at once)

        loader = threading.Thread(target=solver.preload)
        loader.start()
        try:
            yield
        finally:
            loader.join()

    def add(self, output: str, write: Writer) -> None:
        """Queue an output, if the user asked for it."""
        if output in self.paths:
            self._outputs.append((self.paths[output], write))

    def add_table(self, output: str, table: Mapping[str, Any], digits: int = 6) -> None:
        if Path(path := self.paths.get(output, "")).suffix.lower() in (".csv", ".xls", ".xlsx"):
            click.echo(f"Note: {printable(path)} is tab-separated text, as all tables are. Name it .tsv.", err=True)
        self.add(output, partial(write_table, table, digits=digits))

    def finish(self, findings: Findings) -> None:
        name = click.get_current_context().info_name
        inputs = [{"file": file, "sha256": digest} for file, digest in findings.checksums]
        findings.warnings = list(dict.fromkeys(self._messages.warnings))
        about = {"command": name, "microsvm_version": __version__, "inputs": inputs, "warnings": findings.warnings}
        self.add("summary", partial(write_json, about | findings.summary))
        if "plot" in self.paths:
            from microsvm.report.canvas import render

            image = render(findings.panels[0], self._plot_format)
            self.add("plot", lambda stream: stream.write(image))
        if "report" in self.paths:
            from microsvm.report.page import report_page

            page = report_page(findings, printable(shlex.join(["microsvm", *sys.argv[1:]])))
            self.add("report", lambda stream: stream.write(page.encode()))
        write_outputs(self._outputs)
        if not self.quiet:
            show(findings.blocks)
