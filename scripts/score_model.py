"""Score the model on real data, and rewrite the named tables of the docs, or all of them."""

from collections import defaultdict
from typing import NamedTuple

import click
import numpy as np

from foveate import Attention
from foveate.evaluation import Model, evaluate
from foveate.io.assets import get_asset_path
from foveate.settings import SETTING_CHOICES
from scripts.support.datasets import (
    DATA_DIRECTORY,
    SCORING_BLUR_PIXELS,
    list_data_files,
    load_gaze_dataset,
)
from scripts.support.doc_tables import format_markdown_table, update_doc_sections
from scripts.support.synthetic_scenes import process_clip
from scripts.trials import persistence, photographs, pies, targets, teaching, webcam

ADAPTATION_MODES = SETTING_CHOICES["adaptation"]
TEST_TARGETS_DIRECTORY = DATA_DIRECTORY / "targets" / "test"


class ClickCondition(NamedTuple):
    """The arguments of `Target.simulate_clicks`."""

    click_count: int
    click_error: float  # a fraction of the box's size


FIVE_CLICKS = ClickCondition(5, 0.0)
ONE_CLICK = ClickCondition(1, 0.0)
OFF_CENTRE_CLICKS = ClickCondition(5, 0.25)


def format_gaze_scores(attention: Attention, dataset_name: str) -> str:
    """Score `attention` on the gaze data set `dataset_name`, as "NSS; shuffled AUC"."""
    model = Model(attention, blur=SCORING_BLUR_PIXELS)
    scores = evaluate(load_gaze_dataset(dataset_name), {"model": model})
    return f"{scores.mean('model', 'nss').value:.2f}; {scores.mean('model', 'sauc').value:.3f}"


def measure_clip_hit_rate(attention: Attention) -> float:
    """Return how often the first spot of `attention` is on the target, over the test clips."""
    scores = [
        targets.score_attention(attention, target)
        for target in targets.read_targets(TEST_TARGETS_DIRECTORY)
        if target.frame_rate
    ]
    return targets.average_scores(scores).hit_rate


def build_spots_section() -> str:
    """Tabulate the accuracy and robustness of `classic` and `paper`."""
    masked_images = list(photographs.read_masked_images("test"))
    images = [image for image, _ in masked_images]
    columns = []
    for attention in (Attention(), Attention("paper")):
        hit_rate, mean_iou = photographs.measure_pointing_accuracy(attention, masked_images)
        gaze_scores = format_gaze_scores(attention, "osie-test")
        change_p95, max_change = photographs.measure_noise_sensitivity(attention, images)
        columns.append(
            (
                f"{hit_rate:.1%}",
                f"{mean_iou:.2f}",
                gaze_scores,
                f"{change_p95:.1%}; {max_change:.1%}",
                f"{webcam.measure_overall_variation(attention):.1%}",
                f"{photographs.measure_edge_distraction_rate(attention, images):.1%}",
            )
        )
    row_labels = (
        "First spot on the object, in `objects/test`",
        "Mask IoU, on a hit",
        "NSS; shuffled AUC, on `osie-test`",
        "Change in `overall` under noise of 2 levels or a 95% JPEG: 95th percentile; worst",
        "Step in `overall` between frames on `webcam`, 95th percentile",
        "A black line of 2 px along one edge draws the first spot",
    )
    header = ("", "`classic`", "`paper`")
    return format_markdown_table(header, zip(row_labels, *columns, strict=True))


def build_live_section() -> str:
    """Tabulate `live` against `classic` on clips."""
    live = Attention("live")
    models = (live, Attention())
    live_with_objects = Attention("live", cues=(*live.settings.cues, "objects"))
    rows = [
        (
            "NSS; shuffled AUC, on `hevc-test`",
            *(format_gaze_scores(model, "hevc-test") for model in models),
        ),
        (
            "First spot on the target, clips of `targets/test`",
            *(f"{measure_clip_hit_rate(model):.1%}" for model in models),
        ),
        (
            "First three spots on the person, `webcam`",
            *(f"{webcam.measure_person_hit_rate(model):.1%}" for model in models),
        ),
        (
            "With `objects`: the face and a pasted red ball among the first four",
            f"{webcam.measure_face_and_ball_rate(live_with_objects):.1%}",
            "",
        ),
        (
            "With `objects`: jumps of the first spot per second",
            f"{webcam.measure_jump_rate(live_with_objects):.2f}",
            "",
        ),
    ]
    return format_markdown_table(("", "`live`", "`classic`"), rows)


def build_pies_section() -> str:
    """Tabulate the `PieMetrics` of `live`, as means over the clips of each set."""
    paths_by_heading = {
        "Demo": [get_asset_path("demo.mp4")],
        "`video`": list_data_files("video"),
        "`webcam`": list_data_files("webcam"),
    }
    columns = []
    for paths in paths_by_heading.values():
        clip_metrics = [pies.measure_pie_metrics(pies.read_clip_frames(path)) for path in paths]
        means = pies.PieMetrics(*np.mean(clip_metrics, axis=0))
        columns.append(
            (
                f"{means.motion_share:.0%}",
                f"{means.dominated_fraction:.1%}",
                f"{means.shapley_error:.3f}",
                f"{means.greyscale_error:.2f}",
                f"{means.weight_dependence:.0%}",
                f"{means.replaced_spot_count:.2f}",
                f"{means.overall_ratio:.2f}",
            )
        )
    row_labels = (
        "Mean share of motion",
        "Spots with a share over 90%, in each clip's worst adaptation mode",
        "Error of the shares against the Shapley values",
        "Error of chromaticity's share against the saliency lost on greyscale input",
        "Frames whose first spot depends on the static cues' weights",
        "Number of the first three spots that `robust` replaces",
        "`overall` under `robust`, over the generic model's",
    )
    return format_markdown_table(
        ("`live`", *paths_by_heading), zip(row_labels, *columns, strict=True)
    )


def _format_optional(value: float) -> str:
    """Format `value` to two decimals, or as an empty cell if it is NaN."""
    return "" if np.isnan(value) else f"{value:.2f}"


def build_taught_section() -> str:
    """Tabulate taught profiles against the baselines, under each click condition."""
    # By method, then by click condition: one score for each target.
    scores: dict[str, dict[ClickCondition, list[targets.Score]]]
    scores = defaultdict(lambda: defaultdict(list))
    baselines = {
        "Template matching": targets.score_template_matching,
        "Back-projection": targets.score_back_projection,
    }
    for target in targets.read_targets(TEST_TARGETS_DIRECTORY):
        for condition in (FIVE_CLICKS, ONE_CLICK, OFF_CENTRE_CLICKS):
            for profile in ("classic", "gaze"):
                attention = targets.teach_target(Attention(profile), target, *condition)
                scores[f"`{profile}`"][condition].append(targets.score_attention(attention, target))
            for method, score_baseline in baselines.items():
                scores[method][condition].append(score_baseline(target, *condition))

    rows = []
    for method, scores_by_condition in scores.items():
        five_clicks = targets.average_scores(scores_by_condition[FIVE_CLICKS])
        one_click = targets.average_scores(scores_by_condition[ONE_CLICK])
        off_centre = targets.average_scores(scores_by_condition[OFF_CENTRE_CLICKS])
        rows.append(
            (
                method,
                f"{five_clicks.hit_rate:.1%}",
                f"{five_clicks.small_target_hit_rate:.1%}",
                f"{one_click.hit_rate:.1%}",
                f"{off_centre.hit_rate:.1%}",
                _format_optional(five_clicks.box_iou),
                _format_optional(five_clicks.id_switch_rate),
            )
        )
    header = (
        "First spot on the target",
        "Five clicks",
        "On small targets",
        "One click",
        "Five, off centre",
        "Box IoU on a hit",
        "Id changes per second",
    )
    paths = list_data_files("corpus")[::6]
    return (
        f"{format_markdown_table(header, rows)}\n\n"
        f"A click on the first spot displaces it in {teaching.count_displaced_spots(paths)} "
        f"of {len(paths)} photographs."
    )


def build_modes_section() -> str:
    """Tabulate the persistence and the accuracy of spots under each adaptation mode."""
    clip_paths = list_data_files("gaze", "hevc-test", "stimuli")
    transient_row = ["Spots that do not last a second: `classic` on `hevc-test`"]
    hit_rate_row = ["First spot on the target: `live` on `targets/test`"]
    for mode in ADAPTATION_MODES:
        transient_fractions = [
            persistence.measure_transient_fraction(process_clip(Attention(adaptation=mode), path))
            for path in clip_paths
        ]
        transient_row.append(f"{np.mean(transient_fractions):.1%}")
        hit_rate_row.append(f"{measure_clip_hit_rate(Attention('live', adaptation=mode)):.1%}")
    header = ("", *(f"`{mode}`" for mode in ADAPTATION_MODES))
    return format_markdown_table(header, [transient_row, hit_rate_row])


# By marker name: the page that holds the section, and the function that builds it.
SECTIONS = {
    "spots": ("model.md", build_spots_section),
    "live": ("model.md", build_live_section),
    "pies": ("model.md", build_pies_section),
    "taught": ("teaching.md", build_taught_section),
    "modes": ("adaptation.md", build_modes_section),
}


@click.command(help=__doc__)
@click.argument("section_names", nargs=-1, type=click.Choice(list(SECTIONS)))
def main(section_names: tuple[str, ...]) -> None:
    """Update `section_names`, or all sections."""
    for name, (page_name, build_section) in SECTIONS.items():
        if name in section_names or not section_names:
            update_doc_sections(page_name, {name: build_section()})


if __name__ == "__main__":
    main()
