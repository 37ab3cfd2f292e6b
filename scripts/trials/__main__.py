"""Rewrite the experiments' tables in the docs on the model, teaching, adaptation and tracking."""

from collections.abc import Callable, Sequence
from functools import partial

import click
import numpy as np

from foveate import Attention
from foveate.stimuli import POP_OUTS
from scripts.support.datasets import DATA_DIRECTORY, list_data_files
from scripts.support.doc_tables import format_markdown_table, update_doc_sections
from scripts.support.synthetic_scenes import (
    ADAPTIVE_MODES,
    learn_weights_at_rate,
    measure_patch_hit_rate,
    process_clip,
)
from scripts.trials import depth, flashes, pop_out, teaching, tracking
from scripts.trials.teaching import CompositeImage

STIMULUS_COUNT = 100  # for each pop-out condition, and for depth
TRACKING_RUN_COUNT = 10  # for each scenario
FLASH_SEEDS = range(21, 28)  # one scene of each appearance
FLASH_SALIENCY_RATIOS = (1, 3, 10)
PATCH_RUN_COUNT = 3  # for each adaptation mode


def build_pop_out_section() -> str:
    """Tabulate how often the odd bar is the first spot, by condition and profile."""
    rows = []
    for name, condition in POP_OUTS.items():
        classic_hits = pop_out.count_pop_out_hits(condition, STIMULUS_COUNT, "classic")
        paper_hits = pop_out.count_pop_out_hits(condition, STIMULUS_COUNT, "paper")
        rows.append((name, classic_hits, paper_hits))
    header = (f"First spot, of {STIMULUS_COUNT} arrays", "`classic`", "`paper`")
    return format_markdown_table(header, rows)


def build_depth_section() -> str:
    """State how often a disc that is visible only in depth is the first spot."""
    return (
        "A disc that only depth reveals, on a slope and among holes, is the first spot in "
        f"{depth.count_depth_hits(STIMULUS_COUNT)} of {STIMULUS_COUNT} scenes."
    )


def _measure_untaught_hit_rate(composites: Sequence[CompositeImage], object_name: str) -> float:
    test_images = composites[teaching.TRAINING_IMAGE_COUNT :]
    return teaching.measure_hit_rate(Attention(), test_images, object_name)


def build_teaching_section() -> str:
    """Tabulate the hit rate on each pasted object, for each way of teaching and the baselines."""
    paths = list_data_files("corpus")
    image_sets = [teaching.make_composite_images(paths, seed) for seed in teaching.SEEDS]
    methods: dict[str, Callable[[Sequence[CompositeImage], str], float]] = {
        "Untaught": _measure_untaught_hit_rate,
        "Weights only": partial(teaching.measure_taught_hit_rate, weigh_rivals=False),
        "Taught": teaching.measure_taught_hit_rate,
        "Clicks 3 px outside": partial(teaching.measure_taught_hit_rate, click_error=3),
        "Template matching": teaching.measure_template_hit_rate,
    }
    hit_rates = np.empty((len(teaching.OBJECT_STYLES), len(methods), len(image_sets)))
    for object_index, object_name in enumerate(teaching.OBJECT_STYLES):
        for method_index, measure in enumerate(methods.values()):
            hit_rates[object_index, method_index] = [
                measure(composites, object_name) for composites in image_sets
            ]

    mean_rates = dict(zip(teaching.OBJECT_STYLES, hit_rates.mean(axis=2), strict=True))
    mean_rates["**mean**"] = hit_rates.mean(axis=(0, 2))
    rows = [(name, *(f"{rate:.0%}" for rate in rates)) for name, rates in mean_rates.items()]
    ranges = [f"{rates.min():.0%} to {rates.max():.0%}" for rates in hit_rates.mean(axis=0)]
    rows.append(("range of the draws' means", *ranges))
    return format_markdown_table(("Object", *methods), rows)


def build_patch_section() -> str:
    """Tabulate how often a persistent patch outranks transient discs, by adaptation mode."""
    header = [""]
    row = ["The patch is the first spot"]
    for mode in ("off", *ADAPTIVE_MODES):
        hit_rates = [measure_patch_hit_rate(mode, seed) for seed in range(PATCH_RUN_COUNT)]
        header.append(f"`{mode}`")
        row.append(f"{np.mean(hit_rates):.0%}")
    return format_markdown_table(header, [row])


def build_flash_section() -> str:
    """Tabulate how often a persistent object outranks flashes, by profile and saliency ratio."""
    profiles = ("classic", "live")
    rows = []
    for ratio in FLASH_SALIENCY_RATIOS:
        hit_rates = []
        for seed in FLASH_SEEDS:
            models = [Attention(profile, adaptation="robust") for profile in profiles]
            scene = flashes.FlashScene.from_seed(seed)
            hit_rates.append(flashes.measure_object_hit_rates(models, scene, ratio))
        rows.append((ratio, *(f"{rate:.0%}" for rate in np.mean(hit_rates, axis=0))))
    return format_markdown_table(("Saliency ratio", *(f"`{name}`" for name in profiles)), rows)


def build_lock_in_section() -> str:
    """Tabulate chromaticity's weight after a colourful clip, and then after a grey one."""
    rows = []
    for mode in ADAPTIVE_MODES:
        attention = Attention(adaptation=mode)
        row = [f"`{mode}`"]
        min_weight = 1.0
        for file_name in ("football_red_white.mp4", "gray_chaplin.mp4"):
            for result in process_clip(attention, DATA_DIRECTORY / "video" / file_name):
                min_weight = min(min_weight, result.weights.values.min())
            row.append(f"{attention.weights.cues['chromaticity']:.2f}")
        rows.append((*row, f"{min_weight:.3f}"))
    header = (
        "Chromaticity's weight",
        "After football",
        "After the grey film",
        "Lowest weight of any map",
    )
    return format_markdown_table(header, rows)


def build_frame_rate_section() -> str:
    """Tabulate the difference between the weights learned at 15 and at 60 frames per second."""
    rows = []
    for clip_name in ("BQMall", "Johnny", "Vidyo3"):
        path = DATA_DIRECTORY / "gaze" / "hevc-test" / "stimuli" / f"{clip_name}.mp4"
        row = [clip_name]
        for mode in ADAPTIVE_MODES:
            low_rate_weights = learn_weights_at_rate(path, mode, 15).values
            high_rate_weights = learn_weights_at_rate(path, mode, 60).values
            row.append(f"{np.abs(low_rate_weights - high_rate_weights).max():.3f}")
        rows.append(row)
    header = ("Largest difference in any weight", *(f"`{mode}`" for mode in ADAPTIVE_MODES))
    return format_markdown_table(header, rows)


def build_tracking_section() -> str:
    """Tabulate the runs with stable track ids, and list the cuts detected in a real clip."""
    rows = []
    for name, scenario in tracking.TRACKING_SCENARIOS.items():
        runs = (
            tracking.run_tracking_scenario(scenario, seed) for seed in range(TRACKING_RUN_COUNT)
        )
        rows.append((name, sum(map(tracking.has_stable_track_ids, runs))))
    header = ("Three discs", f"Runs of {TRACKING_RUN_COUNT} with one spot and one id for each")
    results = process_clip(Attention(), DATA_DIRECTORY / "video" / "cuts_bikes.mp4")
    cut_indices = ", ".join(str(result.index) for result in results[1:] if result.restarted)
    return (
        f"{format_markdown_table(header, rows)}\n\n"
        f"In `cuts_bikes.mp4`, all tracks end at frames {cut_indices}."
    )


@click.command(help=__doc__)
def main() -> None:
    """Run every experiment, and update the four pages."""
    model_sections = {"pop-out": build_pop_out_section(), "depth": build_depth_section()}
    update_doc_sections("model.md", model_sections)
    update_doc_sections("teaching.md", {"teaching": build_teaching_section()})
    adaptation_sections = {
        "patch": build_patch_section(),
        "flashes": build_flash_section(),
        "lock-in": build_lock_in_section(),
        "rates": build_frame_rate_section(),
    }
    update_doc_sections("adaptation.md", adaptation_sections)
    update_doc_sections("tracking.md", {"tracking": build_tracking_section()})


if __name__ == "__main__":
    main()
