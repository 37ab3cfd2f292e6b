"""Repeat the papers' experiments, and rewrite the tables and figures of docs/papers.md."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple, get_args

import click
import cv2
import numpy as np

from foveate import Attention, open_source
from foveate.equations import COMPETITION_RULES
from foveate.evaluation import (
    Centre,
    Dataset,
    Model,
    Predictor,
    Scores,
    evaluate,
    write_score_plot,
)
from foveate.evaluation.metrics import FloatArray, sample_map
from foveate.media import read_image, write_image
from foveate.settings import Normalization
from foveate.statistics import Summary
from foveate.statistics.published import (
    PUBLISHED_FRAME_COUNT,
    TABLE_KEYS,
    build_paper_tables,
    get_published_tables,
)
from foveate.stimuli import two_discs
from scripts.support.datasets import (
    DATA_DIRECTORY,
    SCORING_BLUR_PIXELS,
    list_data_files,
    load_gaze_dataset,
)
from scripts.support.doc_tables import IMAGES_DIRECTORY, format_markdown_table, update_doc_sections


class Clip(NamedTuple):
    """A public clip that substitutes for one of the paper's."""

    file_name: str
    start_frame: int
    published_name: str  # of the paper's clip of the same type


PROFILES = ("paper", "classic")
NORMALIZATIONS = get_args(Normalization)  # long-term, then instantaneous
PANEL_SIZE = (320, 180)  # of Figure 1: (width, height) in pixels
PANEL_BORDER = 2  # pixels
METRIC_LABELS = {
    "s1": "s, first 1",
    "s3": "s, first 3",
    "s5": "s, first 5",
    "s": "s, all",
    "nss": "NSS",
    "auc": "AUC",
}

# The arguments of `Attention` for Tables 1 to 3, by row label.
MODEL_OPTIONS: dict[str, dict[str, Any]] = {
    "`paper`": {"profile": "paper"},
    "`paper`, `absolute`": {"profile": "paper", "competition": "absolute"},
    "`classic`": {},
}
CLIPS = {
    "football": Clip("football_red_white.mp4", 0, "football"),
    "football, past the scoreboard": Clip("football_red_white.mp4", 150, "football"),
    "indoor": Clip("indoor_corridor.webm", 0, "indoor"),
    "traffic": Clip("traffic_dashcam.mp4", 0, "traffic"),
}


def reproduce_figure_1() -> str:
    """Write the maps of a strong and a faint disc, and tabulate the ratio of their saliencies."""
    image = two_discs()
    padding = ((PANEL_BORDER,), (PANEL_BORDER,), (0,))
    table_rows = []
    figure_rows = []
    for label, options in MODEL_OPTIONS.items():
        table_row = [label]
        panels = [cv2.resize(image, PANEL_SIZE, interpolation=cv2.INTER_AREA)]
        for normalization in NORMALIZATIONS:
            attention = Attention(**options, normalization=normalization)
            result = attention.look(image)
            width, height = result.size
            strong_saliency = result.explain(width / 3, height / 2).saliency
            faint_saliency = result.explain(2 * width / 3, height / 2).saliency
            table_row.append(f"{faint_saliency / strong_saliency:.2g}")
            grey = cv2.convertScaleAbs(result.saliency / result.overall, alpha=255)
            panels.append(cv2.cvtColor(cv2.resize(grey, PANEL_SIZE), cv2.COLOR_GRAY2BGR))
        table_rows.append(table_row)
        padded_panels = [np.pad(panel, padding, constant_values=255) for panel in panels]
        figure_rows.append(np.hstack(padded_panels))
    write_image(IMAGES_DIRECTORY / "two-discs.png", np.vstack(figure_rows))
    header = ("Faint over strong, at the discs' centres", *NORMALIZATIONS)
    return format_markdown_table(header, table_rows)


def reproduce_figure_2() -> str:
    """Tabulate the 10th and 90th percentiles of `overall` on the corpus, by normalization."""
    conditions = list(product(PROFILES, NORMALIZATIONS))
    models = [
        Attention(profile, normalization=normalization) for profile, normalization in conditions
    ]
    images = map(read_image, list_data_files("corpus"))
    overall_values = [[model.look(image).overall for model in models] for image in images]
    # (images, conditions) -> (conditions, 2): each row is the 10th and the 90th percentile.
    percentiles = np.percentile(overall_values, (10, 90), axis=0).T
    rows = [
        (f"`{profile}`", normalization, f"{low:.2g}", f"{high:.2g}", f"{high / low:.2g}")
        for (profile, normalization), (low, high) in zip(conditions, percentiles, strict=True)
    ]
    return format_markdown_table(("Profile", "Normalization", "Dull", "Striking", "Ratio"), rows)


def _format_comparison(scores: Scores, names: list[str], metric: str) -> str:
    """Format the gain of the first of two predictors over the second, and its significance."""
    long_term_name, instantaneous_name = names
    gain = scores.compute_relative_gain(long_term_name, instantaneous_name, metric)
    if gain.low > 0:
        conclusion = "better"
    elif gain.high < 0:
        conclusion = "worse"
    else:
        conclusion = "no clear difference"
    return f"{gain.format_text('+.1%')}: **{conclusion}**"


def _make_predictor(profile: str, normalization: str, competition: str | None = None) -> Model:
    attention = Attention(profile, normalization=normalization, competition=competition)
    return Model(attention, blur=SCORING_BLUR_PIXELS)


def _generate_metric_rows(scores: Scores, profile: str) -> Iterator[tuple[str, ...]]:
    names = [f"{profile}, {normalization}" for normalization in NORMALIZATIONS]
    for metric, label in METRIC_LABELS.items():
        means = [scores.mean(name, metric).format_text() for name in names]
        yield f"`{profile}`", label, *means, _format_comparison(scores, names, metric)


def reproduce_figure_3(dataset: Dataset) -> str:
    """Plot and tabulate how well each normalization predicts the fixations of `dataset`."""
    predictors: dict[str, Predictor] = {
        f"{profile}, {normalization}": _make_predictor(profile, normalization)
        for profile, normalization in product(PROFILES, NORMALIZATIONS)
    }
    predictors["centre baseline"] = Centre()
    scores = evaluate(dataset, predictors)
    write_score_plot(scores, IMAGES_DIRECTORY / "normalization.svg", "osie-test", ["s"])
    rows = [row for profile in PROFILES for row in _generate_metric_rows(scores, profile)]
    return format_markdown_table(("Profile", "Metric", *NORMALIZATIONS, "Long-term is"), rows)


def build_competition_table(dataset: Dataset) -> str:
    """Tabulate the NSS of each normalization on `dataset`, under each competition rule."""
    predictors = {
        f"{profile} {rule} {normalization}": _make_predictor(profile, normalization, rule)
        for profile, rule, normalization in product(PROFILES, COMPETITION_RULES, NORMALIZATIONS)
    }
    scores = evaluate(dataset, predictors)
    rows = []
    for profile, rule in product(PROFILES, COMPETITION_RULES):
        names = [f"{profile} {rule} {normalization}" for normalization in NORMALIZATIONS]
        means = [f"{scores.mean(name, 'nss').value:.2f}" for name in names]
        rows.append((f"`{profile}`", f"`{rule}`", *means, _format_comparison(scores, names, "nss")))
    return format_markdown_table(("Profile", "Competition", *NORMALIZATIONS, "Long-term is"), rows)


def compute_density_scores(dataset: Dataset, model: Model) -> FloatArray:
    """Return the score s of `model` for each stimulus of `dataset`, on maps with a mean of 1."""
    scores = []
    for stimulus in dataset.stimuli:
        density_ratios = []
        with model.watching(stimulus) as predict:
            for frame_sample in stimulus.iter_frame_samples():
                prediction = predict(frame_sample)
                if prediction is None:
                    continue
                points = stimulus.fixations.points[frame_sample.rows]
                fixated_mean = sample_map(prediction.saliency, points).mean()
                density_ratios.append(fixated_mean / prediction.saliency.mean())
        scores.append(float(np.mean(density_ratios)) - 1)
    return np.array(scores)


def build_density_table() -> str:
    """Tabulate s for each normalization on the test sets, with the maps treated as densities."""
    names = list(NORMALIZATIONS)
    rows = []
    for dataset_name, profile in product(("osie-test", "mit-test", "hevc-test"), PROFILES):
        dataset = load_gaze_dataset(dataset_name)
        values = {
            name: {"s": compute_density_scores(dataset, _make_predictor(profile, name))}
            for name in names
        }
        scores = Scores([], values)
        means = [f"{scores.mean(name, 's').value:.2f}" for name in names]
        comparison = _format_comparison(scores, names, "s")
        rows.append((f"`{dataset_name}`", f"`{profile}`", *means, comparison))
    return format_markdown_table(("Set", "Profile", *NORMALIZATIONS, "Long-term is"), rows)


def summarize_clip(clip: Clip, attention: Attention) -> Summary:
    """Return the summary of `attention` over `PUBLISHED_FRAME_COUNT` frames of `clip`."""
    summary = Summary()
    with open_source(DATA_DIRECTORY / "video" / clip.file_name) as source:
        for frame in source.frames(clip.start_frame, clip.start_frame + PUBLISHED_FRAME_COUNT):
            summary.add(attention.process(frame))
    return summary


def reproduce_tables_1_to_3() -> dict[str, str]:
    """Return tables of the measured and the published contributions, by section name."""
    summaries = {
        (clip_name, model_label): summarize_clip(clip, Attention(**options))
        for clip_name, clip in CLIPS.items()
        for model_label, options in MODEL_OPTIONS.items()
    }
    sections = {}
    for table_number, table_key in enumerate(TABLE_KEYS, 1):
        rows = []
        for clip_name, clip in CLIPS.items():
            columns = get_published_tables()[clip.published_name][table_key]
            published = [100 * contribution.share for contribution in columns.values()]
            rows.append((clip_name, "published", *(f"{value:.1f}%" for value in published), ""))
            for model_label in MODEL_OPTIONS:
                table = build_paper_tables(summaries[clip_name, model_label])[table_key]
                measured = [100 * table[name].share for name in columns]
                agreement = "yes" if np.argmax(measured) == np.argmax(published) else "**no**"
                rows.append(("", model_label, *(f"{value:.1f}%" for value in measured), agreement))
        header = ("Clip", "", *columns, "Same leader")
        sections[f"table {table_number}"] = format_markdown_table(header, rows)
    return sections


@click.command(help=__doc__)
def main() -> None:
    """Run every experiment, and update the page and its images."""
    IMAGES_DIRECTORY.mkdir(exist_ok=True)
    osie_dataset = load_gaze_dataset("osie-test")
    sections = {
        "figure 1": reproduce_figure_1(),
        "figure 2": reproduce_figure_2(),
        "densities": build_density_table(),
        "figure 3": reproduce_figure_3(osie_dataset),
        "competition": build_competition_table(osie_dataset),
    }
    update_doc_sections("papers.md", sections | reproduce_tables_1_to_3())


if __name__ == "__main__":
    main()
