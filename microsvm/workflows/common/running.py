"""One run of a command: its checked options and outputs, its cores, and the writing of its results."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from microsvm.engine.study import Origin
from microsvm.engine.trust.calls import Thresholds
from microsvm.errors import UsageError
from microsvm.formats.frames import is_path
from microsvm.formats.gene_maps import GeneMap, read_gene_map
from microsvm.formats.outputs import check_outputs, output_folder, write_outputs
from microsvm.formats.sources import display_name
from microsvm.formats.text.sheets import Sheet, read_sheet
from microsvm.remarks import keeping_warnings, log
from microsvm.report.findings import PLOT_FORMATS
from microsvm.runtime.cluster import cluster_client
from microsvm.runtime.cores import granted_cores
from microsvm.runtime.threads import THREADS, one_blas_thread
from microsvm.runtime.workers import PROGRESS, Workers
from microsvm.version import __version__
from microsvm.wording import printable, some
from microsvm.workflows.common.inputs import several
from microsvm.workflows.common.option_groups import OUTPUT
from microsvm.workflows.common.options import options_of
from microsvm.workflows.common.results import Model, Result


class Run(ExitStack):
    """`inputs` are the function's arguments. Options that are `None` count as not given."""

    def __init__(self, command: str, kind: type, options: Mapping[str, Any], **inputs: Any) -> None:
        super().__init__()
        self.command, self._known, self._inputs = command, options_of(kind), inputs
        if unknown := sorted(options.keys() - self._known.keys()):
            raise TypeError(f"{command}() has no option {some(unknown)}. It has: {', '.join(self._known)}.")
        given = {name: value for name, value in options.items() if value is not None and value is not False}
        self.given = {name: self._known[name].convert(name, value) for name, value in given.items()}
        files = {name: value for name, value in self.given.items() if self._known[name].kind is Path}
        outputs = {name: path for name, path in files.items() if self._known[name].section == OUTPUT}
        self.paths = {name: path for name, path in outputs.items() if is_path(path)}
        if Path(self.paths.get("plot", "x.png")).suffix.lower()[1:] not in PLOT_FORMATS:
            raise UsageError(f"--plot {self.paths['plot']}: the name must end in .png, .svg or .pdf.")
        sources = [*inputs.values(), *(path for name, path in files.items() if name not in outputs)]
        self._sources = [os.fspath(path) for given in sources for path in several(given) if is_path(path)]
        self.folder = self.paths.pop("figures", None)
        self.cores: int = self["jobs"] or granted_cores()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self.folder is not None:  # first, since other outputs may go there too
                stack.enter_context(output_folder(self.folder))
            check_outputs(self.paths.values(), self._sources)
            self.enter_context(stack.pop_all())
        self.callback(THREADS.reset, THREADS.set(self.cores))
        self.enter_context(one_blas_thread())
        self._warnings = self.enter_context(keeping_warnings())
        return self

    def __getitem__(self, name: str) -> Any:
        option = self._known.get(name)
        if name in self.given or option is None or option.default is None:
            return self.given.get(name)
        return option.convert(name, option.default)

    @cached_property
    def maps(self) -> list[GeneMap]:
        return [read_gene_map(path) for path in several(self.given["gene_map"])] if "gene_map" in self.given else []

    @cached_property
    def gene_sheet(self) -> Sheet:
        return read_sheet(self["gene_list"], may_be_list=True)

    def flags(self, *names: str) -> list[str]:
        """Those of the options that were given, as they are spelled in the shell."""
        return [self._known[name].flag(name) for name in names if name in self.given]

    def thresholds(self) -> Thresholds:
        if (band := self["reject_between"]) and band[0] > band[1]:
            raise UsageError("--reject-between takes the lower score first, as in --reject-between -0.2 0.1.")
        return Thresholds(self["min_confidence"], band)

    def workers(self, most: int | None = None) -> Workers:
        client = self.enter_context(cluster_client(self["scheduler"])) if self["scheduler"] else None
        return Workers(min(self.cores, most or self.cores), client=client, progress=PROGRESS.get())

    def finish[R: Result](self, result: R, origins: Sequence[Origin]) -> R:
        findings = result.findings
        for name, path in self.paths.items():
            is_table = name in findings.tables or (name in ("output", "table") and findings.table)
            if is_table and not isinstance(result, Model) and Path(path).suffix.lower() in (".csv", ".xls", ".xlsx"):
                log.warning("%s is tab-separated text, as all tables are. Name it .tsv.", path)
        findings.origins, findings.warnings = list(origins), list(map(printable, self._warnings))
        findings.command = printable(shlex.join(["microsvm", self.command, *self._words()]))
        inputs = [{"file": printable(origin.name), "sha256": origin.checksum} for origin in origins]
        about = {"command": self.command, "microsvm_version": __version__, "inputs": inputs}
        about["layout"] = findings.layouts
        findings.summary = about | {"warnings": findings.warnings} | findings.summary
        writers = result.writers(self.paths)
        outputs = [(path, writers[name]) for name, path in self.paths.items()]
        if self.folder is not None:
            outputs += [(os.path.join(self.folder, name), write) for name, write in result.figure_writers().items()]
            check_outputs([path for path, _ in outputs], self._sources)
        write_outputs(outputs)
        return result

    def _words(self) -> Iterator[str]:
        """The command line that gives this result."""
        for name, given in (self._inputs | self.given).items():
            option = self._known.get(name)
            if given is None or name in ("jobs", "scheduler") or (given is True and option and option.kind is Path):
                continue
            flag = [option.flag(name)] if option else []
            if option is None or option.kind is Path:
                yield from (
                    word
                    for path in several(given)
                    for word in (*flag, os.fspath(path) if is_path(path) else display_name(path))
                )
            elif option.many:
                yield from (word for item in given for word in (*flag, item))
            else:
                yield from flag
                yield from map(
                    str,
                    given
                    if option.pair
                    else [",".join(given)]
                    if option.kind is tuple
                    else [given] * (given is not True),
                )
