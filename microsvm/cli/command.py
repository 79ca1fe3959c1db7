"""A click command from a workflow's declared options. It parses, calls the function, and shows the result."""

import inspect
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from microsvm.engine.option import Option
from microsvm.workflows.common.inputs import Paths
from microsvm.workflows.common.options import options_of

SECTIONS = (
    "Input",
    "Normalisation",
    "Gene selection",
    "Classifier",
    "SVM tree",
    "Validation",
    "Calls",
    "Output",
    "Run",
)
FILE = click.Path(allow_dash=True, readable=False)


class Command(click.Command):
    """Its help has the options in sections."""

    section_of: Mapping[str | None, str] = {}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section, rows in self.sections(ctx).items():
            with formatter.section(section):
                formatter.write_dl(rows)

    def sections(self, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
        rows: dict[str, list[tuple[str, str]]] = {section: [] for section in SECTIONS}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                rows[self.section_of.get(parameter.name, "Run")].append(record)
        return {section: records for section, records in rows.items() if records}


def command(
    name: str,
    kind: type,
    short_help: str,
    text: str,
    *,
    arguments: str = "expression",
    to_stdout: str | None = "output",
) -> Command:
    """`to_stdout` names the output that goes to standard output by default. With none, `-o` is required."""

    def call(*, quiet: bool, **settings: Any) -> None:
        from microsvm.report.terminal import show, use_terminal

        context = click.get_current_context()
        given = {
            key: value
            for key, value in settings.items()
            if context.get_parameter_source(key) != ParameterSource.DEFAULT
        }
        given = {
            key: Paths(value)
            if isinstance(value, tuple) and (key not in options or options[key].kind is Path)
            else value
            for key, value in given.items()
        }
        if not to_stdout and "output" not in given:
            raise click.UsageError("Missing option '-o' / '--output'.")
        use_terminal(quiet=quiet)
        result = getattr(import_module(f"microsvm.workflows.{name}"), name)(**{to_stdout or "output": "-"} | given)
        if not quiet:
            show(result.findings.blocks)

    options = options_of(kind) | {
        "quiet": Option(
            "Print only warnings and errors on standard error.", bool, flags=("-q", "--quiet"), section="Output"
        )
    }
    parameters: list[click.Parameter] = [
        click.Argument(
            [word],
            metavar=word.upper().replace("EXPRESSION", "EXPR..."),
            type=FILE,
            nargs=-1 if word == "expression" else 1,
            required=True,
        )
        for word in arguments.split()
    ]
    parameters += [_parameter(key, option) for key, option in options.items()]
    made = Command(name, callback=call, params=parameters, help=inspect.cleandoc(text), short_help=short_help)
    made.section_of = {key: option.section for key, option in options.items()}
    return made


def _parameter(name: str, option: Option) -> click.Option:
    """The workflow checks the values, so that Python callers get the same checks."""
    kind: Any = FILE if option.kind is Path else str
    metavar = "|".join(["FILE" if option.kind is Path else "N", *option.words, *["cv"] * bool(option.grid)])
    if option.kind is str and option.words:
        kind, metavar = click.Choice(list(option.words), case_sensitive=False), ""
    text = option.help
    if option.default is not None:
        text += (
            f"  [default: {option.default:g}]"
            if isinstance(option.default, float)
            else f"  [default: {option.default}]"
        )
    flags = [*(option.flags or [option.flag(name)]), name]
    if option.kind is bool:
        return click.Option(flags, is_flag=True, help=text)
    return click.Option(
        flags,
        type=kind,
        nargs=1 + option.pair,
        multiple=option.many,
        metavar=option.metavar or metavar or None,
        help=text,
    )
