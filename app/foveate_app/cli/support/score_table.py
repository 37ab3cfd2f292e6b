"""Print the scores of `foveate evaluate`, as text or as JSON."""

import click

from foveate import Attention
from foveate.evaluation import METRICS, Dataset, Scores
from foveate_app.cli.support.terminal import print_json, print_table


def print_scores_text(dataset_path: str, dataset: Dataset, scores: Scores, every: int) -> None:
    """Print each predictor's scores, then their differences from the first predictor's.

    Args:
        dataset_path: The dataset's path as the user typed it.
        dataset: The dataset that was scored.
        scores: The scores.
        every: The frame step: one video frame in this many was scored.
    """
    has_several_stimuli = len(dataset.stimuli) > 1
    stimuli_text = f"{len(dataset.stimuli)} stimuli" if has_several_stimuli else "one stimulus"
    click.echo(f"{dataset_path}: {dataset.fixation_count} fixations on {stimuli_text}")
    for note in dataset.notes:
        click.echo(note)
    if every > 1 and any(stimulus.frame_count > 1 for stimulus in dataset.stimuli):
        click.echo(f"Scored on one video frame in {every}; --every 1 takes all")

    predictor_names = list(scores.values)
    reference_name = predictor_names[0]
    compared_names = predictor_names[1:]
    mean_rows = []
    difference_rows = []
    for metric, metric_title in METRICS.items():
        means = [scores.mean(name, metric).format_text() for name in predictor_names]
        mean_rows.append((metric_title, *means))
        differences = [
            scores.difference(name, reference_name, metric).format_text("+.3f")
            for name in compared_names
        ]
        difference_rows.append((metric_title, *differences))
    title = "Scores, with 95% intervals" if has_several_stimuli else "Scores"
    print_table(title, ("", *predictor_names), mean_rows)
    title = f"Difference from {reference_name}, paired by stimulus"
    print_table(title, ("", *compared_names), difference_rows)
    if not has_several_stimuli:
        click.echo("Intervals and shuffled AUC need two stimuli or more.")


def print_scores_json(
    dataset: Dataset, scores: Scores, models: dict[str, Attention], blur: float, every: int
) -> None:
    """Print the scores, with the options that are needed to reproduce them.

    Args:
        dataset: The dataset that was scored.
        scores: The scores.
        models: The scored models, by name.
        blur: The sigma with which each map was blurred, in pixels of `scoring_map`'s result.
        every: The frame step: one video frame in this many was scored.
    """
    record = {
        "table": str(dataset.table_paths[0]),
        "tables": [str(path) for path in dataset.table_paths],
        "stimuli": len(dataset.stimuli),
        "fixations": dataset.fixation_count,
        "left_out": dataset.dropped_counts,
        "notes": dataset.notes,
        "blur": blur,
        "every": every,
        "settings": {name: attention.settings for name, attention in models.items()},
        "scores": scores.to_dict(),
    }
    print_json(record)
