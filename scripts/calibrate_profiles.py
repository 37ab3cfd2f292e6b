"""Measure the averages of maxima that the built-in profiles store.

A cue's average of maxima is the mean, over images, of its map's maximum. Long-term normalization
divides by it.

This is `foveate calibrate` for each combination of detail and competition rule.
"""

import json
from collections import defaultdict
from functools import cache
from itertools import islice, product
from typing import Any, get_args

import click
import cv2

from foveate import CUES, Attention, Cue, Frame, MapCue, Settings, open_source
from foveate.equations import COMPETITION_RULES
from foveate.profile import get_built_in_profile_path
from foveate.settings import Detail
from scripts.support.datasets import list_data_files, read_dataset_image

BASE_PROFILES = ("classic", "paper")  # The other profiles inherit their averages.
FRAMES_PER_CLIP = 30


def select_calibration_dataset(cue: Cue) -> str:
    """Return the name of the data that `cue` needs, for `load_calibration_frames`."""
    if cue.is_temporal:
        return "clips"
    if isinstance(cue, MapCue):
        return cue.name
    return "corpus"


@cache
def load_calibration_frames(dataset_name: str) -> list[Frame]:
    """Return the frames of `dataset_name`.

    "corpus" is photographs, and "clips" is the start of each training clip. Any other name is that
    of a map cue, such as "depth", whose frames carry that map in `inputs`.
    """
    if dataset_name == "corpus":
        return [Frame(read_dataset_image(path)) for path in list_data_files("corpus")]
    frames: list[Frame] = []
    if dataset_name == "clips":
        for path in list_data_files("gaze", "hevc-train", "stimuli"):
            with open_source(path) as source:
                frames += islice(source, FRAMES_PER_CLIP)
        return frames
    image_paths = list_data_files(dataset_name, "colour")
    map_paths = list_data_files(dataset_name, dataset_name)
    for image_path, map_path in zip(image_paths, map_paths, strict=True):
        input_map = read_dataset_image(map_path, cv2.IMREAD_ANYDEPTH)
        frames.append(Frame(read_dataset_image(image_path), inputs={dataset_name: input_map}))
    return frames


@cache
def calibrate_cues(
    dataset_name: str, cue_names: tuple[str, ...], **settings: Any
) -> dict[str, float]:
    """Return the averages of maxima of `cue_names` on `dataset_name`, to four significant digits.

    `settings` are passed to `Attention`.
    """
    attention = Attention(cues=cue_names, **settings)
    averages = attention.calibrate(load_calibration_frames(dataset_name)).averages
    return {name: float(f"{average:.4g}") for name, average in averages.items()}


def measure_profile_averages(profile: str, detail: str, competition: str) -> dict[str, float]:
    """Return each bottom-up cue's average of maxima under `profile`, `detail` and `competition`."""
    bottom_up_cues = [cue for cue in CUES.values() if not cue.is_top_down]
    averages: dict[str, float] = {}
    multiscale_cues_by_dataset = defaultdict(list)
    for cue in bottom_up_cues:
        dataset_name = select_calibration_dataset(cue)
        if cue.is_multiscale:
            multiscale_cues_by_dataset[dataset_name].append(cue.name)
        else:
            # A single-scale map depends on neither the profile nor the competition rule.
            averages |= calibrate_cues(dataset_name, (cue.name,), detail=detail)
    for dataset_name, cue_names in multiscale_cues_by_dataset.items():
        averages |= calibrate_cues(
            dataset_name, tuple(cue_names), profile=profile, detail=detail, competition=competition
        )
    return {cue.name: averages[cue.name] for cue in bottom_up_cues}


@click.command(help=__doc__)
@click.argument("profile_names", nargs=-1, type=click.Choice(BASE_PROFILES))
def main(profile_names: tuple[str, ...]) -> None:
    """Rewrite the averages in `profile_names`, or in all of `BASE_PROFILES`."""
    for profile_name in profile_names or BASE_PROFILES:
        path = get_built_in_profile_path(profile_name)
        document = json.loads(path.read_bytes())
        for detail, competition in product(get_args(Detail), COMPETITION_RULES):
            averages = measure_profile_averages(profile_name, detail, competition)
            averages_by_rule = document["averages"][detail]
            if profile_name == "paper":
                # Its results are a reference and must not drift, so its default cues keep theirs.
                stored = averages_by_rule.get(competition, {})
                averages |= {cue: stored[cue] for cue in Settings().cues if cue in stored}
            averages_by_rule[competition] = averages
            print(profile_name, detail, competition, averages, flush=True)
        path.write_text(json.dumps(document, indent=2) + "\n")


if __name__ == "__main__":
    main()
