"""Run the benchmark areas that the command line names, or all of them."""

from importlib import import_module
from pathlib import Path

import click

from foveate.io.assets import get_asset_path
from scripts.benchmarks.comparison import compare_checkouts

# Each is a module of this package, with a function `main`.
AREAS = (
    "model",
    "learning",
    "sources",
    "outputs",
    "evaluation",
    "command_line",
    "window",
    "timeline",
)


@click.command()
@click.argument("areas", nargs=-1, type=click.Choice(AREAS))
@click.option(
    "--compare",
    "baseline_directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Compare with this checkout, which is installed in its .venv. No area runs unless named.",
)
@click.option(
    "--clip",
    "clip_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    default=get_asset_path("demo.mp4"),
    help="The video for --compare. The default is the demo.",
)
def main(areas: tuple[str, ...], baseline_directory: Path | None, clip_path: Path) -> None:
    """Run the benchmarks of the named areas, or of all."""
    if baseline_directory is not None:
        compare_checkouts(baseline_directory, clip_path)
    elif not areas:
        areas = AREAS
    for area in areas:
        import_module(f"{__package__}.{area}").main()


if __name__ == "__main__":
    main(prog_name="scripts/bench")
