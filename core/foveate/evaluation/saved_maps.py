"""A predictor that reads another model's saliency maps from a directory."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate import media
from foveate.errors import SourceError
from foveate.evaluation.dataset import FrameSample, Stimulus
from foveate.evaluation.metrics import FloatArray, scoring_map
from foveate.evaluation.predictors import PredictFunction, Prediction, Predictor
from foveate.imaging.value_reader import read_image_values
from foveate.io.paths import PathLike
from foveate.media.spec import IMAGE_SUFFIXES, VIDEO_SUFFIXES

_MAP_SUFFIXES = (".npy", *IMAGE_SUFFIXES)
#: In a grey map, the mean range of a pixel's channels is at most this fraction of the maximum.
_MAX_CHANNEL_RANGE_FRACTION = 0.05
#: The test for colour reads one row and one column in this many.
_COLOUR_TEST_STEP = 8


class SavedMaps(Predictor):
    """Maps in files named after each stimulus.

    An image's map is NAME.npy or NAME.png. A video's maps are NAME.mp4, or NAME/000123.npy or .png.

    Args:
        directory: The directory of maps.
        blur: The sigma of a Gaussian blur, in pixels of the scoring map: the map after it is
            resampled to `metrics.SCORING_WIDTH_PIXELS` columns.
    """

    def __init__(self, directory: PathLike, blur: float = 0.0) -> None:
        self.directory = Path(directory)
        self.blur = blur
        if not self.directory.is_dir():
            raise SourceError(f"There is no directory of maps {directory}")
        # Each directory is listed once, however many stimuli have their maps in it.
        self._index_files_by_stem = cache(_index_files_by_stem)

    @contextmanager
    def watching(self, stimulus: Stimulus) -> Iterator[PredictFunction]:
        """Open the maps of `stimulus`, and yield a function from a frame to its `Prediction`.

        The function returns None for a frame without fixations, and raises `SourceError` if the
        frame's map is missing or invalid.
        """
        with self._open_map_reader(stimulus) as read_map:

            def predict_frame(sample: FrameSample) -> Prediction | None:
                if not len(sample.rows):
                    return None
                saliency = read_map(sample.frame.index)
                return Prediction(scoring_map(saliency, stimulus.size, self.blur))

            yield predict_frame

    @contextmanager
    def _open_map_reader(self, stimulus: Stimulus) -> Iterator[Callable[[int], FloatArray]]:
        """Yield a function that returns the (rows, columns) map of `stimulus` at a frame index."""
        base_path = self.directory / stimulus.short_name
        video_path = self._index_files_by_stem(base_path.parent, VIDEO_SUFFIXES).get(base_path.name)
        if stimulus.frame_count == 1:
            path = self._index_files_by_stem(base_path.parent, _MAP_SUFFIXES).get(base_path.name)
            yield partial(self._read_frame_map, stimulus, {0: path} if path else {})
        elif video_path:
            with media.open_source(video_path) as video:
                yield partial(_read_video_map, video, stimulus.frame_count)
        else:
            paths = _index_files_by_frame(base_path, stimulus.frame_count)
            yield partial(self._read_frame_map, stimulus, paths)

    def _read_frame_map(
        self, stimulus: Stimulus, paths: dict[int, Path], frame_index: int
    ) -> FloatArray:
        if frame_index in paths:
            return _read_map_file(paths[frame_index])
        name = stimulus.short_name
        if stimulus.frame_count > 1:
            name += f"/{frame_index:06d}"
        raise SourceError(f"{self.directory} lacks the map {name}.npy or {name}.png")


def _index_files_by_stem(directory: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """Index the visible files with `suffixes`. An .npy takes priority, since it is unquantized."""
    paths_by_stem: dict[str, Path] = {}
    for path in sorted(directory.glob("[!.]*")):
        suffix = path.suffix.lower()
        previous_path = paths_by_stem.get(path.stem)
        has_npy = previous_path is not None and previous_path.suffix.lower() == ".npy"
        if suffix in suffixes and (suffix == ".npy" or not has_npy):
            paths_by_stem[path.stem] = path
    return paths_by_stem


def _index_files_by_frame(directory: Path, frame_count: int) -> dict[int, Path]:
    """Index maps by the number that ends their stem, which may count from 0 or from 1."""
    paths = {}
    for stem, path in _index_files_by_stem(directory, _MAP_SUFFIXES).items():
        if match := re.search(r"\d+$", stem):
            paths[int(match[0])] = path
    if 0 not in paths and frame_count in paths:
        return {number - 1: path for number, path in paths.items()}
    return paths


def _read_video_map(video: media.Source, expected_frame_count: int, frame_index: int) -> FloatArray:
    if video.frame_count != expected_frame_count:
        raise SourceError(
            f"{video.name} has {video.frame_count} frames, and its stimulus {expected_frame_count}"
        )
    return _extract_grey_values(video.frame_at(frame_index).image, video.name)


def _read_map_file(path: Path) -> FloatArray:
    """Return the map in `path` as float64 of shape (rows, columns), at its stored scale."""
    values: FloatArray
    if path.suffix.lower() == ".npy":
        try:
            values = np.asarray(np.load(path, mmap_mode="r").squeeze(), float)
        except (OSError, ValueError, EOFError, TypeError, AttributeError) as error:
            raise SourceError(f"Cannot read the map {path}: {error}") from None
    else:
        values = _extract_grey_values(read_image_values(path, "map"), str(path))
    if values.ndim != 2 or not values.size or not np.isfinite(values).all():
        raise SourceError(f"{path} is not a map: it must be a 2-D array of finite numbers")
    return values


def _extract_grey_values(bgr: NDArray[Any], name: str) -> FloatArray:
    """Return one channel of the grey image `bgr`, (height, width, 3), as (height, width).

    A heat map is rejected, because its brightness is not monotonic in the saliency.
    """
    subsample = bgr[::_COLOUR_TEST_STEP, ::_COLOUR_TEST_STEP].astype(float)
    if np.ptp(subsample, axis=2).mean() > _MAX_CHANNEL_RANGE_FRACTION * subsample.max():
        raise SourceError(f"{name} is in colour; save the maps in grey, or as .npy")
    return np.asarray(bgr[..., 1], float)
