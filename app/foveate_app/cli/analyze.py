"""`foveate analyze`: run the model over sources, write the outputs and print a summary."""

import os
import re
import shlex
import time
from pathlib import Path
from typing import Any

import click

from foveate.errors import OutputError
from foveate.export import MAP_FORMATS
from foveate.io.output_suffixes import OUTPUT_VIDEO_SUFFIXES
from foveate.io.paths import PathLike
from foveate.overlay import DEFAULT_HEAT_MAP_OPACITY, VIEWS
from foveate_app.cli.support import options
from foveate_app.cli.support.options import SizeParamType, TimeParamType, make_choice_type
from foveate_app.cli.support.terminal import prepare_model, print_message, show_progress_bar
lazy from foveate.export import Export, Outputs, read_regions
lazy from foveate.media import DirectoryMode, SourceDescriptor, format_source_name
lazy from foveate.statistics import Region
lazy from foveate_app.cli.support.batch import BatchRunner, ReadOptions
lazy from foveate_app.cli.support.run_summary import RunSummary

# The number of cores that writing one overlay video keeps busy.
_CORES_PER_VIDEO_JOB = 3


@click.command()
@options.sources_argument
@click.option("--spots", metavar="F.csv|F.jsonl", help="Write a row for each spot.")
@click.option("--boxes", is_flag=True, help="Add each spot's bounding box to --spots.")
@click.option("--tracks", metavar="F.csv|F.jsonl", help="Write a row for each track.")
@click.option("--frames", metavar="F.csv|F.jsonl", help="Write a row for each frame.")
@click.option("--mot", metavar="F.txt", help="Write the persistent tracks in MOTChallenge format.")
@click.option("--overlay", metavar="F.mp4|F.png", help="Write each source under its overlay.")
@click.option(
    "--view",
    type=make_choice_type(VIEWS),
    default="spots",
    show_default=True,
    help="What the overlay shows.",
)
@click.option("--mark-scale", default=1.0, metavar="FACTOR", help="Enlarge the overlay's markers.")
@click.option(
    "--opacity",
    default=DEFAULT_HEAT_MAP_OPACITY,
    metavar="0..1",
    show_default=True,
    help="The heat map's opacity.",
)
@click.option("--clean", is_flag=True, help="No rings, pies or legend on the overlay.")
@click.option("--ids", is_flag=True, help="Show track ids on the overlay.")
@click.option("--maps", metavar="DIR", help="Write the saliency and cue maps of each frame.")
@click.option(
    "--map-format",
    type=make_choice_type(MAP_FORMATS),
    default="both",
    help="Images at the frame's size, exact floats, or both.",
)
@click.option("--report", metavar="F.html", help="Write a self-contained page.")
@click.option("--title", default="", metavar="TEXT", help="The report's heading.")
@click.option(
    "--region",
    "region_specs",
    multiple=True,
    metavar="NAME=X,Y,W,H",
    help="Measure the attention that a rectangle gets. Repeatable.",
)
@click.option(
    "--regions",
    "regions_path",
    metavar="F.csv",
    help="A table of regions: name, x, y, width, height, and optionally source, start and end. "
    "Regions with the same name are compared across sources.",
)
@options.json_option
@options.overwrite_option
@click.option("--start", type=TimeParamType(), default=0, help="Begin here: seconds, or M:SS.")
@click.option(
    "--end", type=TimeParamType(), help="Stop before here. Ctrl-C also ends a live source."
)
@options.every_option
@options.directory_mode_option
@options.depth_option
@click.option(
    "--rate",
    type=click.FloatRange(0.001, 100_000),
    metavar="FPS",
    help="The frame rate of a directory or stack of images (25 by default), or the one to "
    "request from a camera.",
)
@click.option("--size", type=SizeParamType(), help="The frame size to request from a camera.")
@click.option(
    "--jobs",
    "worker_count",
    type=click.IntRange(1, 256),
    metavar="N",
    help="How many files to analyse at once. By default, as many as keep the cores busy.",
)
@options.add_model_options()
@click.pass_context
def analyze(
    context: click.Context,
    /,
    sources: tuple[str, ...],
    model_options: options.ModelOptions,
    region_specs: tuple[str, ...],
    regions_path: str | None,
    as_json: bool,
    start: float,
    end: float | None,
    every: int,
    directory_mode: DirectoryMode,
    depth: str | None,
    rate: float | None,
    size: tuple[int, int] | None,
    worker_count: int | None,
    **output_options: Any,
) -> None:
    """Find what draws the eye in each SOURCE, and print a summary.

    A SOURCE is a video, an image, a directory, a glob, a URL or a camera's number. If one cannot
    be read, it is reported, the others are analysed, and the exit status is 1.
    \f
    Each parameter is an option above. `output_options` are the fields of `Outputs`.
    """
    if end is not None and end <= start:
        context.fail(f"--end ({end:g} s) must come after --start ({start:g} s).")
    regions = [] if regions_path is None else read_regions(regions_path)
    regions += map(Region.from_string, region_specs)
    outputs = Outputs(regions=tuple(regions), **output_options)
    attention = options.create_attention(model_options, depth)
    options.check_likeness_taught(attention)
    discovered = options.discover_sources(sources, directory_mode, depth)
    input_paths: list[PathLike] = [*discovered.paths, *attention.files]
    if regions_path is not None:
        input_paths.append(regions_path)
    export = Export(
        outputs,
        [descriptor.name for descriptor in discovered.inputs],
        attention,
        inputs=input_paths,
        command=shlex.join(["foveate", *map(_redact_argument, context.meta["arguments"])]),
    )
    # A mistyped file name is reported without waiting for the kernels to compile.
    if not all(map(_is_missing_file, discovered.inputs)):
        prepare_model(attention)

    read_options = ReadOptions(start=start, end=end, every=every, size=size, rate=rate)
    batch = BatchRunner(discovered.inputs, attention, export, read_options)
    output_error = None
    start_time = time.perf_counter()
    try:
        with batch.handle_stop_signals(), export, show_progress_bar("Analysing") as report_progress:
            batch.run_jobs(worker_count or _get_default_worker_count(outputs), report_progress)
    except OutputError as error:
        output_error = error  # The summary still says which files were written.
    elapsed_seconds = time.perf_counter() - start_time

    summary = RunSummary(batch, export, attention, discovered.notes, elapsed_seconds)
    if as_json:
        summary.print_json()
    else:
        summary.print_text()
    if output_error:
        raise output_error
    failed_count = sum(job.error_message is not None for job in batch.jobs)
    if batch.is_interrupted:
        print_message("Interrupted before the end.")
    elif failed_count and len(batch.jobs) > 1:
        print_message(f"{failed_count} of {len(batch.jobs)} sources could not be read in full.")
    context.exit(1 if failed_count or batch.is_interrupted else 0)


def _redact_argument(argument: str) -> str:
    """Return `argument` for a report: without a URL's secrets or an absolute path's directories."""
    option = re.match(r"(--[\w-]+=)?", argument)
    prefix = option[0] if option else ""
    value = argument.removeprefix(prefix)
    if Path(value).is_absolute():
        return f"{prefix}.../{Path(value).name}"
    return format_source_name(argument)


def _is_missing_file(descriptor: SourceDescriptor) -> bool:
    return bool(descriptor.paths) and not os.path.lexists(descriptor.paths[0])


def _get_default_worker_count(outputs: Outputs) -> int:
    """Return one worker per core, or fewer for overlay videos, which take 150 MB each at 1080p."""
    core_count = os.process_cpu_count() or 1
    if os.fspath(outputs.overlay or "").lower().endswith(OUTPUT_VIDEO_SUFFIXES):
        return max(core_count // _CORES_PER_VIDEO_JOB, 1)
    return core_count
