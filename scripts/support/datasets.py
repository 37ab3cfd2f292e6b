"""Locate and read the public data sets (docs/data.md), and define the held-out split."""

import os
from pathlib import Path
from typing import cast

import cv2

from foveate.evaluation import Dataset, Stimulus, read_dataset
from foveate.frame import Image

REPOSITORY_ROOT = Path(__file__).parents[2]
DATA_DIRECTORY = Path(os.environ.get("FOVEATE_DATA") or REPOSITORY_ROOT.parent / "shared" / "data")
# The gaze data sets that are trained on, by the category name that `scripts.objects.pack` stores.
TRAINING_SETS = {"pictures": "osie-train", "snapshots": "mit-train", "clips": "hevc-train"}
# None of these is another cut or resolution of a clip that is trained on.
HELD_OUT_CLIPS = frozenset(
    {"BQSquare", "BasketballPass", "BlowingBubbles", "FourPeople", "Kimono", "Simo", "Traffic"}
)
HELD_OUT_IMAGE_STEP = 5  # One image in this many is held out.
# The blur with which models without the network are scored: a sigma in pixels of the scoring map.
SCORING_BLUR_PIXELS = 4
MASK_THRESHOLD = 127  # A higher grey level of a mask image is on the object.


def list_data_files(*path_segments: str) -> list[Path]:
    """Return the sorted entries of the directory at `path_segments` under `DATA_DIRECTORY`."""
    return sorted(DATA_DIRECTORY.joinpath(*path_segments).iterdir())


def read_dataset_image(path: Path, flags: int = cv2.IMREAD_COLOR) -> Image:
    """Decode `path` with `cv2.imread` and its `flags`; by default to 8-bit BGR.

    Unlike `foveate.media.read_image`, this applies no colour management.

    Raises:
        OSError: The file is missing, or OpenCV cannot decode it.
    """
    image = cv2.imread(str(path), flags)
    if image is None:
        raise OSError(f"OpenCV cannot read an image from path={path}")
    return cast(Image, image)


def load_gaze_dataset(name: str) -> Dataset:
    """Read the eye-tracking data set called `name`, such as "osie-test"."""
    return read_dataset(DATA_DIRECTORY / "gaze" / name)


def select_held_out_stimuli(dataset: Dataset) -> list[Stimulus]:
    """Return the stimuli of the training set `dataset` that the network is never trained on."""
    if dataset.stimuli[0].frame_count == 1:
        return dataset.stimuli[::HELD_OUT_IMAGE_STEP]
    return [stimulus for stimulus in dataset.stimuli if stimulus.path.stem in HELD_OUT_CLIPS]
