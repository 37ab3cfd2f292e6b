"""Score the `gaze` profile on the test sets, and rewrite the tables in docs/gaze.md."""

import click

from foveate import Attention
from foveate.evaluation import METRICS, Centre, Model, Predictor, evaluate
from scripts.support.datasets import load_gaze_dataset
from scripts.support.doc_tables import format_markdown_table, update_doc_sections

DATASETS_BY_SECTION = {"pictures": "osie-test", "snapshots": "mit-test", "clips": "hevc-test"}
# NSS is shown first, with its confidence interval. These follow, as means alone.
SECONDARY_METRICS = ("auc", "sauc", "cc")


def build_score_table(dataset_name: str) -> str:
    """Tabulate the scores of `gaze`, two ablations and the centre baseline on `dataset_name`."""
    predictors: dict[str, Predictor] = {
        "`gaze`": Model(Attention("gaze")),
        "`gaze`, no centre prior": Model(Attention("gaze", centre_prior=False)),
        "`gaze`, `objects` alone": Model(Attention("gaze", cues="objects")),
        "Centre baseline": Centre(),
    }
    scores = evaluate(load_gaze_dataset(dataset_name), predictors)
    rows = []
    for name in scores.values:
        row = [name, scores.mean(name, "nss").format_text(".2f")]
        row += [f"{scores.mean(name, metric).value:.3f}" for metric in SECONDARY_METRICS]
        rows.append(row)
    header = (dataset_name, *(METRICS[metric] for metric in ("nss", *SECONDARY_METRICS)))
    return format_markdown_table(header, rows)


@click.command(help=__doc__)
def main() -> None:
    """Score every test set, and update the page."""
    sections = {
        section: build_score_table(dataset_name)
        for section, dataset_name in DATASETS_BY_SECTION.items()
    }
    update_doc_sections("gaze.md", sections)


if __name__ == "__main__":
    main()
