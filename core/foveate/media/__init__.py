"""Reads videos, images, directories, cameras and network streams; writes videos and images.

The exports are lazy, so that reading an image does not load av, nor reading a video Pillow.
"""

# If av is imported before cv2, `cv2.imshow` hangs in the caller's program.
import cv2  # noqa: F401

lazy from foveate.imaging.resize import scaled_image
lazy from foveate.media.depth import attach_depth_sources, with_depth
lazy from foveate.media.discovery import (
    DirectoryMode,
    DiscoveredSources,
    SourceDescriptor,
    find_sources,
    open_source,
)
lazy from foveate.media.images.codec import read_image, write_image
lazy from foveate.media.images.sequence import ArraySource
lazy from foveate.media.live.base import LiveSource
lazy from foveate.media.live.camera import CameraInfo, list_cameras, request_camera_access
lazy from foveate.media.source import Source, advance_lead_in
lazy from foveate.media.spec import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    format_source_name,
    parse_camera_spec,
)
lazy from foveate.media.threads import LatestValue, get_cpu_count, map_in_order
lazy from foveate.media.video.audio import AudioTrack
lazy from foveate.media.video.writer import VideoWriter

__all__ = [
    "IMAGE_SUFFIXES",
    "VIDEO_SUFFIXES",
    "ArraySource",
    "AudioTrack",
    "CameraInfo",
    "DirectoryMode",
    "DiscoveredSources",
    "LatestValue",
    "LiveSource",
    "Source",
    "SourceDescriptor",
    "VideoWriter",
    "advance_lead_in",
    "attach_depth_sources",
    "find_sources",
    "format_source_name",
    "get_cpu_count",
    "list_cameras",
    "map_in_order",
    "open_source",
    "parse_camera_spec",
    "read_image",
    "request_camera_access",
    "scaled_image",
    "with_depth",
    "write_image",
]
