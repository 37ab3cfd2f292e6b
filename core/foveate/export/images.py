"""Writes the image outputs of a source: its overlay, as a video or as images, and its maps."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from foveate import media, overlay
from foveate.errors import OutputError
from foveate.export.outputs import MapFormat, Outcome, Outputs, format_frame_stem
from foveate.frame import Frame, Image
from foveate.io.atomic import atomic_write
from foveate.io.output_paths import validate_output_paths
from foveate.io.output_suffixes import OUTPUT_IMAGE_SUFFIXES
from foveate.io.paths import PathLike
from foveate.io.write_errors import wrap_write_errors
from foveate.media.threads import get_cpu_count
from foveate.result import Result


def render_overlay_image(
    frame: Frame,
    result: Result,
    outputs: Outputs,
    size: tuple[int, int],
    labels: overlay.Labels | None = None,
) -> Image:
    """Return `frame` with the overlay of `result`, as uint8 BGR of shape (height, width, 3).

    Args:
        frame: The source frame.
        result: The model's result for it.
        outputs: The overlay's style and the regions.
        size: The (width, height) of the returned image, in pixels.
        labels: The positions of the spots' pie charts in earlier frames. Passing
            the same object for each frame of a video keeps them steady.
    """
    image = media.scaled_image(frame, size)
    if outputs.mirror:
        cv2.flip(image, flipCode=1, dst=image)  # Horizontally, in place.
    regions = {
        region.name: region.rectangle
        for region in outputs.regions
        if region.is_active_at(result.time)
    }
    overlay.paint_with_style(image, result, outputs, regions=regions, labels=labels)
    if outputs.caption:
        overlay.draw_caption(image, outputs.caption)
    return image


class OverlayWriter:
    """Writes one source's overlay as a video, as one image, or as a directory of numbered images.

    Args:
        path: The output path, whose suffix selects the format. With an image suffix and a source
            that is not still, the path without its suffix is the directory.
        outputs: The overlay's style and regions, and whether files may be overwritten.
        input_paths: The files that the directory must not contain.
        is_still: Whether the source is a single image.
        is_live: Whether the video must be readable while it grows.
        frame_rate: The video's frames per second, if known.
        audio_track: The audio to copy into the video.
    """

    def __init__(
        self,
        path: Path,
        outputs: Outputs,
        input_paths: Sequence[PathLike],
        *,
        is_still: bool,
        is_live: bool,
        frame_rate: float | None,
        audio_track: media.AudioTrack | None,
    ) -> None:
        self.path = path
        self._outputs = outputs
        self._labels = overlay.Labels()
        self._suffix = path.suffix
        self._is_video = path.suffix.lower() not in OUTPUT_IMAGE_SUFFIXES
        self._is_directory = not self._is_video and not is_still
        self._has_valid_frames = False
        self._is_complete = False
        self._exit_stack = ExitStack()
        if self._is_video:
            video_writer = media.VideoWriter(path, rate=frame_rate, live=is_live, sound=audio_track)
            self._video_writer = self._exit_stack.enter_context(video_writer)
        elif self._is_directory:
            self.path = path.with_suffix("")
            validate_output_paths(
                [], directories=[self.path], inputs=input_paths, overwrite=outputs.overwrite
            )

    def write(self, frame: Frame, result: Result) -> None:
        """Write `frame`, at its full size, with the overlay of `result`."""
        image = render_overlay_image(frame, result, self._outputs, frame.size, self._labels)
        if self._is_video:
            try:
                self._video_writer.write(image, frame.time)
            except OutputError:
                # A packet is lost, so the video cannot be finalized.
                self._has_valid_frames = False
                raise
        elif self._is_directory:
            with wrap_write_errors(self.path):
                self.path.mkdir(exist_ok=True)
            media.write_image(self.path / f"{format_frame_stem(result.index)}{self._suffix}", image)
        else:
            media.write_image(self.path, image)
        self._has_valid_frames = True

    @property
    def outcome(self) -> Outcome:
        """The state of the output after `close`."""
        if self._is_video:
            video = self._video_writer
            return Outcome.from_write_status(video.path, video.is_saved, self._is_complete)
        return Outcome.from_write_status(self.path, self._has_valid_frames, self._is_complete)

    def close(self, *, is_complete: bool, can_save: bool) -> None:
        """Finalize the output; `is_complete` says whether it has all of the source's frames.

        If `can_save` is false, a video is discarded. Images and a live video are always kept.
        """
        if self._is_video and not (can_save and self._has_valid_frames):
            self._video_writer.discard()
        else:
            self._exit_stack.close()
            self._is_complete = is_complete


def write_maps(
    output_directory: Path, stem: str, is_still: bool, map_format: MapFormat, result: Result
) -> None:
    """Write the saliency map and each cue's map of one frame.

    Args:
        output_directory: Gets one subdirectory per map, such as "saliency" or "intensity".
        stem: The source's file stem.
        is_still: Whether the files are named `stem`. Otherwise they are named by frame index, in a
            directory named `stem`.
        map_format: "npy" for float32 arrays of the saliency map's shape, "png" for 8-bit grey
            images of the frame's size, or "both".
        result: The frame's result.
    """
    all_maps = result.maps()
    maps = {"saliency": result.saliency}
    maps |= {cue_name: all_maps[cue_name] for cue_name in result.settings.cues}
    relative_stem = Path(stem) if is_still else Path(stem, format_frame_stem(result.index))
    for map_name, values in maps.items():
        path_stem = output_directory / map_name / relative_stem
        with wrap_write_errors(output_directory / map_name):
            path_stem.parent.mkdir(parents=True, exist_ok=True)
        if map_format != "png":
            with atomic_write(f"{path_stem}.npy") as temporary_path:
                np.save(temporary_path, values)

    def write_png(map_name: str) -> None:
        # All maps share one scale of 0..1, which depends on `overall`, the maximum saliency.
        normalized = overlay.normalize_for_display(maps[map_name], result.settings, result.overall)
        grey = cv2.resize(cv2.convertScaleAbs(normalized, alpha=255), result.size)
        path_stem = output_directory / map_name / relative_stem
        media.write_image(f"{path_stem}.png", np.asarray(grey, np.uint8))

    if map_format != "npy":
        # PNG encoding takes far longer than the rest of a frame's processing, so it is parallel.
        with ThreadPoolExecutor(get_cpu_count()) as executor:
            list(executor.map(write_png, maps))
