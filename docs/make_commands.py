"""Print docs/commands.md from the commands' own help. Run it as `make docs`."""

import inspect

import click

from microsvm.cli.main import cli

print(
    "# Command reference\n\nMade from `--help` by `make docs`. "
    "[Formats](formats.md) describes the files and the columns."
)
print(
    "\nExit codes: 0 for success, 1 for bad data or an output that cannot be written, 2 for bad usage, 130 for "
    "Ctrl-C,\n141 when the reader of a pipe has gone, and 143 for SIGTERM. `MICROSVM_DEBUG=1` shows tracebacks."
)
print(
    '\nFor completion in bash, add `eval "$(_MICROSVM_COMPLETE=bash_source microsvm)"` to `~/.bashrc`. '
    "In zsh, use `zsh_source`."
)
options: dict[str, dict[tuple[str, str], list[str]]] = {}
for name, command in cli.commands.items():
    context = click.Context(command, info_name=f"microsvm {name}")
    text, example = inspect.cleandoc(command.help).split("\b\nExample:\n")
    sections = command.sections(context)
    print(f"\n## {name}\n\n`{command.get_usage(context).removeprefix('Usage: ')}`\n\n{text.strip()}")
    print(f"\n```\n{inspect.cleandoc(example)}\n```")
    for section, records in sections.items():
        for record in records:
            options.setdefault(section, {}).setdefault(record, []).append(name)

print("\n## Options")
for section, records in options.items():
    print(f"\n### {section}\n\n| Option | Meaning | Commands |\n|---|---|---|")
    for (flags, meaning), names in sorted(records.items(), key=lambda item: [r[0] for r in records].index(item[0][0])):
        cells = (
            f"`{flags}`",
            " ".join(meaning.split()),
            "all" if len(names) == len(cli.commands) else ", ".join(names),
        )
        print("|", " | ".join(cell.replace("|", "\\|") for cell in cells), "|")
