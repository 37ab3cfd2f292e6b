"""Tests of the lean install, in processes that cannot import the optional packages."""

import ast
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

import foveate
from foveate.optional_packages import OPTIONAL_PACKAGES, explain_missing_package
from foveate.stimuli import two_discs
from tests.support.synthetic_video import write_video

LEAN_MODULES = {
    "cv2",
    "foveate",
    "foveate_assets",
    "lap",
    "llvmlite",
    "msgspec",
    "numba",
    "numpy",
    "platformdirs",
}
# A HEIC file's first box.
HEIC_HEADER = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"

PROGRAM_TEMPLATE = """
import sys
sys.modules.update(dict.fromkeys({hidden_modules!r}))
from foveate import Attention, FoveateError, evaluation, export, media, open_source, stimuli
try:
    {statement}
except FoveateError as error:
    print(type(error).__name__, error)
"""
# Each import fails before any connection or camera is opened.
FAILING_STATEMENTS = [
    ("av", "open_source('clip.mp4')", "av"),
    ("av", "open_source('rtsp://127.0.0.1:1/stream')", "av"),
    ("av", "media.VideoWriter", "av"),
    ("PIL", "open_source('image.png')", "pillow"),
    ("PIL", "media.read_image('image.png')", "pillow"),
    ("tifffile", "open_source('image.tiff')", "tifffile imagecodecs"),
    ("imagecodecs", "open_source('image.tiff')", "tifffile imagecodecs"),
    ("pillow_heif", "open_source('image.heic')", "pillow-heif"),
    ("httpx2", "open_source('http://127.0.0.1:1/clip.mp4')", "httpx2"),
    ("cv2_enumerate_cameras", "media.list_cameras()", "cv2-enumerate-cameras"),
    (
        "jinja2",
        "export.Export(export.Outputs(report='a.html'), ['a'], Attention())",
        "jinja2",
    ),
    ("matplotlib", "evaluation.write_score_plot(None, 'plot.svg')", "matplotlib"),
    ("safetensors", "Attention('gaze').prepare()", "safetensors huggingface-hub"),
    ("huggingface_hub", "Attention('gaze').prepare()", "safetensors huggingface-hub"),
    ("tqdm", "Attention('gaze').prepare(print)", "tqdm"),
]


@pytest.fixture(scope="module")
def media_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("media")
    image = two_discs((160, 90))
    write_video(directory / "clip.mp4", [image] * 2)
    cv2.imwrite(str(directory / "image.png"), image)
    cv2.imwrite(str(directory / "image.tiff"), image)
    (directory / "image.heic").write_bytes(HEIC_HEADER)
    return directory


def run_without_modules(hidden_modules, statement, directory):
    program = PROGRAM_TEMPLATE.format(hidden_modules=hidden_modules, statement=statement)
    process = subprocess.run(
        [sys.executable, "-c", program], cwd=directory, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


@pytest.mark.parametrize(("module_name", "statement", "requirements"), FAILING_STATEMENTS)
def test_missing_package_error_names_what_to_install(
    media_directory, monkeypatch, module_name, statement, requirements
):
    monkeypatch.delenv("FOVEATE_BACKBONE", raising=False)
    output = run_without_modules([module_name], statement, media_directory)
    assert output.startswith("MissingPackageError")
    assert output.endswith(f"pip install {requirements}")


def test_result_draws_and_converts_without_optional_packages(tmp_path):
    statement = (
        "image = stimuli.two_discs(); result = Attention('live').process(image); "
        "print(result.draw(image).shape, len(result.to_records()) == len(result.get_boxes()) > 0, "
        "result._repr_html_().count('<img'))"
    )
    output = run_without_modules(list(OPTIONAL_PACKAGES), statement, tmp_path)
    assert output == "(720, 1280, 3) True 2"


def test_every_imported_package_is_lean_or_has_a_tested_error():
    imported_names = set()
    for path in Path(foveate.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported_names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                imported_names.add(node.module)
    third_party_names = {
        name.partition(".")[0] for name in imported_names
    } - sys.stdlib_module_names
    tested_names = {module_name for module_name, _, _ in FAILING_STATEMENTS}
    assert third_party_names - LEAN_MODULES == set(OPTIONAL_PACKAGES) == tested_names


def test_other_import_errors_are_unchanged():
    error = ModuleNotFoundError("No module named 'absent'", name="absent")
    with pytest.raises(ModuleNotFoundError) as raised, explain_missing_package():
        raise error
    assert raised.value is error
