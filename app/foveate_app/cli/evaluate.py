"""`foveate evaluate`: score the model, its variants and saved maps against human fixations."""

import json
import math
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from foveate.errors import SettingsError, format_name_list
from foveate.evaluation import GAZE_COLUMNS, SECONDS_PER_TIME_UNIT, GazeTableFormat
from foveate.io.output_suffixes import TABLE_SUFFIXES
from foveate_app.cli.support import options
from foveate_app.cli.support.terminal import (
    deduplicate_source_warnings,
    prepare_model,
    show_progress_bar,
)
lazy from foveate import Attention, evaluation
lazy from foveate.evaluation.outputs.score_plot import check_plot_metrics
lazy from foveate.io.output_paths import validate_output_paths
lazy from foveate_app.cli.support.score_table import print_scores_json, print_scores_text


@click.command()
@click.argument("dataset_paths", nargs=-1, required=True, metavar="DATASET...")
@click.option(
    "--compare",
    "comparisons",
    multiple=True,
    metavar="'NAME=VALUE ...'",
    help="Also score the model with these changes, such as normalization=instantaneous or "
    "profile=gaze. Repeatable.",
)
@click.option(
    "--maps",
    "map_directories",
    multiple=True,
    metavar="DIR",
    help="Also score saved maps. Repeatable.",
)
@click.option(
    "--blur",
    type=click.FloatRange(0, 80),
    default=0,
    metavar="SIGMA",
    help="Blur each map first; in pixels of a map 160 wide.",
)
@click.option(
    "--every",
    type=click.IntRange(1),
    metavar="N",
    help="Score one video frame in N, and more where a fixation would be missed. "
    "By default 1, or 5 with over 2,000 fixations.",
)
@click.option(
    "--samples", "samples_path", metavar="F.csv|F.jsonl", help="Write a row for each fixation."
)
@click.option("--ceiling", is_flag=True, help="Also score how well the other viewers predict each.")
@click.option("--scores", "scores_path", metavar="F.csv|F.jsonl", help="Write the table of scores.")
@click.option("--plot", "plot_path", metavar="F.svg", help="Plot the scores.")
@click.option(
    "--metric",
    "plot_metrics",
    multiple=True,
    metavar="NAME",
    help="Plot only this: nss, auc, sauc, cc, kl, sim, ig or s. Repeatable.",
)
@click.option(
    "--draw",
    "draw_directory",
    metavar="DIR",
    help="Draw the fixations over each stimulus's overlay.",
)
@options.json_option
@options.overwrite_option
@click.option(
    "--stimuli",
    "stimuli_path",
    metavar="DIR|FILE",
    help="The stimuli, if they are not in stimuli/.",
)
@click.option(
    "--column",
    "column_specs",
    multiple=True,
    metavar="OURS=YOURS",
    help=f"Your table's name for one of: {', '.join(GAZE_COLUMNS)}. Repeatable.",
)
@click.option(
    "--rectangle",
    type=options.AreaParamType(),
    metavar="X,Y,W,H",
    help="Where the stimulus was, if x and y are not its own pixels.",
)
@click.option(
    "--fit", is_flag=True, help="Each stimulus kept its aspect ratio inside the rectangle."
)
@click.option(
    "--screen",
    type=options.SizeParamType(),
    metavar="WxH",
    help="The screen that stimuli were fitted into.",
)
@click.option("--y-up", is_flag=True, help="The table's y counts from the bottom.")
@click.option(
    "--time-unit",
    type=options.make_choice_type(SECONDS_PER_TIME_UNIT),
    help="The unit of the table's times.",
)
@click.option(
    "--duration-unit",
    type=options.make_choice_type(SECONDS_PER_TIME_UNIT),
    help="The unit of its durations, if that differs.",
)
@click.option(
    "--onset",
    type=str,
    metavar="TIME|first",
    help="When the video began on the table's clock, or `first` for each viewer's first fixation.",
)
@click.option("--time-offset", default=0.0, metavar="SECONDS", help="Add this to each time.")
@options.add_model_options(exclude=("top",))
def evaluate(
    dataset_paths: tuple[str, ...],
    model_options: options.ModelOptions,
    comparisons: tuple[str, ...],
    map_directories: tuple[str, ...],
    blur: float,
    every: int | None,
    samples_path: str | None,
    ceiling: bool,
    scores_path: str | None,
    plot_path: str | None,
    plot_metrics: tuple[str, ...],
    draw_directory: str | None,
    as_json: bool,
    overwrite: bool,
    stimuli_path: str | None,
    column_specs: tuple[str, ...],
    **format_options: Any,
) -> None:
    """Score the model against human fixations, beside a centred Gaussian.

    DATASET is a directory with fixations.csv and stimuli/, such a table itself, or an export of
    Tobii Pro Lab, EyeLink Data Viewer, Gazepoint, Pupil Core or Pupil Neon. Several tables, such
    as one for each participant, are scored together.
    \f
    Each parameter is an option above. `format_options` are the fields of `GazeTableFormat`.
    """
    _validate_suffix("--samples", samples_path, TABLE_SUFFIXES)
    _validate_suffix("--scores", scores_path, TABLE_SUFFIXES)
    _validate_suffix("--plot", plot_path, (".svg",))
    plot_metrics = tuple(metric.lower() for metric in plot_metrics)
    check_plot_metrics(plot_metrics)
    if plot_metrics and not plot_path:
        raise SettingsError("--metric chooses what --plot shows, so it needs --plot F.svg")
    if math.isnan(blur):
        raise SettingsError(f"--blur must be a number, not {blur}")
    table_format = _build_table_format(column_specs, format_options)
    models = _create_models(model_options, comparisons)

    predictors: dict[str, evaluation.Predictor] = {}
    for name, attention in models.items():
        predictors[name] = evaluation.Model(attention, blur)
    for directory in map_directories:
        predictors[f"maps in {directory}"] = evaluation.SavedMaps(directory, blur)
    predictors["centre baseline"] = evaluation.Centre()

    click.get_current_context().with_resource(deduplicate_source_warnings())
    dataset = evaluation.read_dataset(
        dataset_paths, stimuli=stimuli_path, table_format=table_format
    )
    every = every or dataset.default_frame_step
    input_paths = list(dataset.table_paths)
    input_paths += [stimulus.path for stimulus in dataset.stimuli]
    input_paths += map(Path, map_directories)
    input_paths += [path for attention in models.values() for path in attention.files]
    output_paths = [samples_path, scores_path, plot_path]
    validate_output_paths(
        output_paths, directories=[draw_directory], inputs=input_paths, overwrite=overwrite
    )

    for attention in models.values():
        prepare_model(attention)
    with show_progress_bar("Scoring") as report_progress:
        scores = evaluation.evaluate(
            dataset,
            predictors,
            every=every,
            samples=samples_path,
            draw=draw_directory,
            progress=report_progress,
            ceiling=ceiling,
        )
    if scores_path:
        scores.write(scores_path)
    if plot_path:
        plot_title = format_name_list([Path(path).resolve().name for path in dataset_paths], 1)
        evaluation.write_score_plot(scores, plot_path, plot_title, plot_metrics)
    if as_json:
        print_scores_json(dataset, scores, models, blur, every)
    else:
        print_scores_text(format_name_list(dataset_paths), dataset, scores, every)
        for path in (*output_paths, draw_directory):
            if path:
                click.echo(f"Wrote {path}")


def _validate_suffix(option_name: str, path: str | None, suffixes: Sequence[str]) -> None:
    if path and Path(path).suffix.lower() not in suffixes:
        raise SettingsError(f"{option_name} {path} must end in {' or '.join(suffixes)}")


def _build_table_format(
    column_specs: Sequence[str], format_options: dict[str, Any]
) -> GazeTableFormat:
    """Build the gaze table's format from `--column` and from the options named after its fields."""
    rectangle = format_options["rectangle"]
    if isinstance(rectangle, str):
        raise SettingsError(
            f"--rectangle takes four numbers, as in 160,0,1600,1080, not {rectangle!r}"
        )
    columns = dict(map(_parse_assignment, column_specs))
    fields = dict(format_options)
    fields["onset"] = _parse_onset(format_options["onset"])
    return GazeTableFormat(columns, **fields)


def _create_models(
    model_options: options.ModelOptions, comparisons: Sequence[str]
) -> dict[str, Attention]:
    """Return the model of `model_options`, then one variant per `--compare`, by display name."""
    models = {_format_model_name(model_options): Attention(**model_options)}
    for comparison in comparisons:
        if comparison not in models:
            models[comparison] = Attention(**(model_options | _parse_comparison(comparison)))
    for name, attention in models.items():
        options.check_likeness_taught(attention)
        if "depth" in attention.settings.cues:
            raise SettingsError(
                "evaluate has no depth to give, as stimuli come without distances; leave that cue "
                f"out of {name!r}, or score the maps of analyze --depth with --maps"
            )
    return models


def _format_model_name(model_options: options.ModelOptions) -> str:
    """Return the profile's name followed by the other options, as in "classic detail=low"."""
    overrides = [f"{name}={value}" for name, value in model_options.items() if name != "profile"]
    return " ".join([model_options.get("profile", "classic"), *overrides])


def _parse_onset(text: str | None) -> float | str | None:
    """Return `text` as a number if it is one, and else as a lower-case keyword."""
    if text is None:
        return None
    try:
        return float(text)
    except ValueError:
        return text.lower()


def _parse_assignment(text: str) -> tuple[str, str]:
    """Split "NAME=VALUE". A name that is spelled like an option becomes a Python keyword's name."""
    name, _, value = text.partition("=")
    if not value.strip():
        raise SettingsError(f"{text!r} is not of the form NAME=VALUE")
    return name.strip().lower().lstrip("-").replace("-", "_"), value.strip()


def _parse_comparison(text: str) -> options.ModelOptions:
    """Parse one `--compare`, a shell-quoted list of NAME=VALUE, into keywords of `Attention`."""
    try:
        # `shlex` would read the backslashes of a Windows path as escapes.
        assignments = shlex.split(text.replace("\\", "/") if os.name == "nt" else text)
    except ValueError as error:
        raise SettingsError(f"Cannot read --compare {text}: {error}") from None
    return {
        name: value if name == "profile" else _parse_setting_value(value)
        for name, value in map(_parse_assignment, assignments)
    }


def _parse_setting_value(text: str) -> object:
    """Return `text` as a JSON number, boolean or list if it is one, and else unchanged."""
    try:
        return json.loads(text.lower())
    except ValueError:
        return text
