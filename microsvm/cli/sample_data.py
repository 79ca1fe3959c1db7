import click

from microsvm.cli.command import Command


@click.command("sample-data", cls=Command, short_help="Copy small public studies to a folder.")
@click.argument("folder", type=click.Path(file_okay=False))
def sample_data(folder: str) -> None:
    """Copy the sample data to FOLDER: two leukemia studies with their gene maps, and RNA-seq counts.

    \b
    Example:
      microsvm sample-data data
    """
    from functools import partial
    from pathlib import Path

    from microsvm.errors import UsageError
    from microsvm.formats.outputs import write_outputs

    package = Path(__file__).parents[1]
    # A wheel has the data inside the package; a clone has it beside.
    home = next(place for place in (package / "sample_data", package.parent / "sample_data") if place.is_dir())
    files = {Path(folder, file.name): file.read_bytes() for file in sorted(home.iterdir()) if file.is_file()}
    for target, data in files.items():
        if target.exists() and target.read_bytes() != data:
            raise UsageError(f"{target} exists and is not the sample file of that name. Choose another folder.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    write_outputs(
        [
            (str(target), partial(lambda data, stream: stream.write(data), data))
            for target, data in files.items()
            if not target.exists()
        ]
    )
    click.echo(f"The sample data is in {folder}; its README.md describes it.", err=True)
