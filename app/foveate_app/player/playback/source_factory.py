"""Descriptions of sources that can be opened repeatedly."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import foveate
from foveate import media, stimuli
from foveate.errors import SourceError
from foveate.io.assets import get_asset_path
from foveate.media.spec import is_url
from foveate_app.player.playback.file_reference import FileReference


@dataclass(frozen=True, eq=False)
class SourceFactory:
    """Opens a source on demand, so that playback, a scan and an export each have their own.

    Attributes:
        name: The name to display. It contains no password.
        open: Returns a newly opened source, which the caller must close.
        address: The entry for the list of recent sources, or None. It contains no password.
        camera: The camera's index or "camera:NAME", or None if the source is not a camera.
        mirror: Whether the source is initially displayed mirrored.
        colour_factory: If the source has depth, the same source without it.
        depth_spec: The path or URL of the source's depth, or None.
        comparison_factory: A second file to display side by side with this one.
    """

    name: str
    open: Callable[[], media.Source]
    address: str | None = None
    camera: int | str | None = None
    mirror: bool = False
    colour_factory: SourceFactory | None = None
    depth_spec: str | None = None
    comparison_factory: SourceFactory | None = None

    @classmethod
    def from_spec(cls, spec: str) -> Self:
        """Return a factory for `spec`: a path, URL or camera, as `foveate.open_source` takes."""
        camera = media.parse_camera_spec(spec)
        if camera is not None:
            return cls.from_camera(camera)
        name = media.format_source_name(spec)
        address = name if is_url(spec) else os.path.abspath(spec)  # noqa: PTH100  It removes "..".
        return cls(name, lambda: foveate.open_source(spec), address)

    @classmethod
    def from_file_reference(cls, reference: FileReference) -> SourceFactory:
        """Return a factory for the local source of `reference`, with its depth."""
        factory = cls.from_spec(str(reference.path))
        return factory.with_depth(str(reference.depth_path)) if reference.depth_path else factory

    @classmethod
    def from_camera(
        cls, camera: int | str, size: tuple[int, int] | None = None, rate: float | None = None
    ) -> Self:
        """Return a factory for a camera.

        Args:
            camera: The camera's index or name.
            size: The requested (width, height) in pixels, or None for the camera's default.
            rate: The requested frames per second, or None for the camera's default.
        """
        spec = camera if isinstance(camera, int) else f"camera:{camera}"
        return cls(
            f"camera {camera}",
            lambda: foveate.open_source(spec, size=size, rate=rate),
            address=spec if isinstance(spec, str) else None,
            camera=spec,
        )

    @classmethod
    def from_gallery(cls, title: str) -> Self:
        """Return a factory for the synthetic image `title`, a key of `stimuli.GALLERY`."""
        # Each call of the generator makes a new array, and an export must use the displayed one.
        get_image = cache(stimuli.GALLERY[title])
        return cls(title, lambda: media.ArraySource([get_image()], name=title))

    @classmethod
    def from_flash_stimulus(cls) -> Self:
        """Return a factory for a synthetic clip of one persistent disc among transient flashes."""
        name = "A disc among flashes"
        get_images = cache(stimuli.disc_among_flashes)
        return cls(name, lambda: media.ArraySource(get_images(), name=name))

    @classmethod
    def from_demo_clip(cls) -> Self:
        """Return a factory for the clip that is installed with the application."""
        return cls("the demo clip", lambda: foveate.open_source(get_asset_path("demo.mp4")))

    @property
    def source_id(self) -> str:
        """A key that is equal for all factories of the same source."""
        return self.address or self.name

    @cached_property
    def file_reference(self) -> FileReference | None:
        """The identity of a local source. None for a camera, a URL or a built-in source."""
        if self.address is None or self.camera is not None or is_url(self.address):
            return None
        depth_path = None
        if self.depth_spec and not is_url(self.depth_spec):
            depth_path = Path(self.depth_spec).absolute()
        try:
            return FileReference.from_path(Path(self.address), depth_path)
        except SourceError:  # The file was removed after it had been opened.
            return None

    @property
    def all_factories(self) -> list[SourceFactory]:
        """This factory, followed by `comparison_factory` if there is one."""
        return [self, self.comparison_factory] if self.comparison_factory else [self]

    @property
    def has_depth(self) -> bool:
        """Whether the source's frames have depth maps."""
        return self.colour_factory is not None

    def is_variant_of(self, other: SourceFactory | None) -> bool:
        """Return whether this factory is `other` with another depth or comparison source."""
        return (
            other is not None
            and self is not other
            and self.without_depth().open is other.without_depth().open
        )

    def without_depth(self) -> SourceFactory:
        """Return the factory to which depth was added, or this one if it has no depth."""
        return self.colour_factory or self

    def with_depth(self, depth_spec: str) -> SourceFactory:
        """Return a factory of this source with the depth at `depth_spec`, and no comparison."""
        colour_factory = self.without_depth()
        return replace(
            colour_factory,
            open=lambda: media.with_depth(colour_factory.open(), depth_spec),
            colour_factory=colour_factory,
            depth_spec=depth_spec,
            comparison_factory=None,
        )
