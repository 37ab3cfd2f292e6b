"""The packages that a lean install omits, and the error that names the one to install."""

from collections.abc import Iterator
from contextlib import contextmanager

from foveate.errors import MissingPackageError

_TIFF = ("A TIFF file", "tifffile imagecodecs")
_OBJECTS_CUE = ("The objects cue", "safetensors huggingface-hub")
#: By top-level module: what needs it, and the arguments of `pip install` that provide that feature.
OPTIONAL_PACKAGES = {
    "av": ("Reading or writing video", "av"),
    "PIL": ("Reading or writing an image file", "pillow"),
    "tifffile": _TIFF,
    "imagecodecs": _TIFF,
    "pillow_heif": ("A HEIC file", "pillow-heif"),
    "httpx2": ("HTTP access", "httpx2"),
    "cv2_enumerate_cameras": ("Finding a camera", "cv2-enumerate-cameras"),
    "jinja2": ("The report", "jinja2"),
    "matplotlib": ("A plot", "matplotlib"),
    "safetensors": _OBJECTS_CUE,
    "huggingface_hub": _OBJECTS_CUE,
    "tqdm": ("Reporting the progress of a download", "tqdm"),
}


@contextmanager
def explain_missing_package() -> Iterator[None]:
    """Convert a failed import of an optional package to an error that names what to install.

    Use it around an import statement, or as a decorator of the function that first uses a lazy
    import.

    Raises:
        MissingPackageError: A module in `OPTIONAL_PACKAGES` is not installed.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        module_name = (error.name or "").partition(".")[0]
        if module_name not in OPTIONAL_PACKAGES:
            raise
        feature, requirements = OPTIONAL_PACKAGES[module_name]
        raise MissingPackageError(
            f"{feature} needs the module {module_name}, which is not installed. "
            f"Run: pip install {requirements}",
            name=module_name,
        ) from None
