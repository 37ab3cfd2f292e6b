"""Tests that the examples, commands and links in the Markdown pages are valid."""

import csv
import doctest
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from itertools import islice
from pathlib import Path

import cv2
import pytest
from click.testing import CliRunner

from foveate import Attention, Settings, open_source, read_marks
from foveate.io.assets import get_asset_path
from foveate_app.cli.program import program
from tests.support.synthetic_video import write_video

ROOT = Path(__file__).parents[2]
PAGES = [
    path
    for pattern in ("*.md", "docs/**/*.md", "assets/*/*.md")
    for path in sorted(ROOT.glob(pattern))
]


def find_code_blocks(page, language):
    pattern = rf"^```{language}\n(.*?)^```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def find_python_examples(page):
    return find_code_blocks(page, "python")


def find_command_lines(page):
    """Return the arguments of each `foveate` command in the shell blocks of `page`."""
    text = "\n".join(find_code_blocks(page, "sh")).replace("\\\n", " ")
    return re.findall(r"^foveate (.*)", text, re.MULTILINE)


def find_local_links(page):
    """Return the (path, anchor) of each link in `page` that is not a URL."""
    return re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def parametrize_pages(find_items):
    """Parametrize a test by the pages in which `find_items` finds something to check."""
    pages = [page for page in PAGES if find_items(page)]
    assert pages, f"{find_items.__name__} matches no page"
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@parametrize_pages(find_python_examples)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(get_asset_path("demo.mp4"), "demo.mp4")
    with open_source("demo.mp4") as demo:
        images = [frame.image for frame in islice(demo, 30)]
    write_video(Path("clip.mp4"), images)
    cv2.imwrite("photo.jpg", images[0])
    monkeypatch.setattr(cv2, "imshow", lambda _title, image: cv2.imencode(".png", image))
    monkeypatch.setattr(cv2, "waitKey", lambda _delay: -1)
    namespace = {}
    for example in find_python_examples(page):
        exec(compile(example, page.name, "exec"), namespace)
    assert len(namespace) > 1


def find_modules_with_examples():
    return [
        ".".join(path.relative_to(directory).with_suffix("").parts).removesuffix(".__init__")
        for directory in (ROOT / "core", ROOT / "app")
        for path in sorted(directory.rglob("*.py"))
        if ">>> " in path.read_text(encoding="utf-8")
    ]


@pytest.mark.parametrize("module_name", find_modules_with_examples())
def test_docstring_examples_give_their_output(module_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = import_module(module_name)
    results = doctest.testmod(module, verbose=False)
    assert results.failed == 0
    assert results.attempted == Path(module.__file__).read_text(encoding="utf-8").count(">>> ")


@parametrize_pages(find_command_lines)
def test_commands_parse(page):
    for line in find_command_lines(page):
        context = program.make_context("foveate", ["cameras"])
        name, command, arguments = program.resolve_command(
            context, shlex.split(line, comments=True) or ["-"]
        )
        assert not command.make_context(name, arguments, parent=context).args


def run_demo_commands(page):
    """Run the commands of `page` that read the demo clip without opening the window."""
    commands = [shlex.split(line, comments=True) for line in find_command_lines(page)]
    commands = [arguments for arguments in commands if "demo.mp4" in arguments[1:]]
    assert commands
    for arguments in commands:
        result = CliRunner().invoke(program, arguments)
        assert result.exit_code == 0, result.output


def count_frames_led_by_first_track(path):
    """Count the frames of a spots table whose first spot is on track 1, which is the jacket."""
    rows = csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    return sum(row["rank"] == "1" and row["track_id"] == "1" for row in rows)


def test_tutorial_keeps_taught_target_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs" / "tutorial.md"
    (copy_program,) = re.findall(r'^python -c "(.*)"', page.read_text("utf-8"), re.MULTILINE)
    subprocess.run([sys.executable, "-c", copy_program], check=True)
    Path("marks.csv").write_text(find_code_blocks(page, "csv")[0])
    run_demo_commands(page)
    # Of the 100 frames, the sign hides the jacket in 6.
    assert count_frames_led_by_first_track(Path("spots.csv")) < 80
    assert count_frames_led_by_first_track(Path("jacket.csv")) >= 88


@pytest.mark.parametrize("page_name", ["exporting.md", "evaluation.md"])
def test_guide_commands_run_on_demo_clip(page_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(get_asset_path("demo.mp4"), "demo.mp4")
    fixations = find_code_blocks(ROOT / "docs" / "evaluation.md", "csv")[0]
    Path("fixations.csv").write_text(fixations)
    run_demo_commands(ROOT / "docs" / page_name)


@parametrize_pages(find_local_links)
def test_link_targets_exist(page):
    for path, anchor in find_local_links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in find_anchors(target)


def test_example_profile_and_marks_load(tmp_path):
    page = ROOT / "docs" / "profiles.md"
    (tmp_path / "profile.json").write_text(find_code_blocks(page, "json")[0])
    (tmp_path / "marks.csv").write_text(find_code_blocks(page, "csv")[0])
    assert Attention(tmp_path / "profile.json").weights.cues["chromaticity"] == pytest.approx(0.8)
    assert [mark.frame for mark in read_marks(tmp_path / "marks.csv")] == [120, 245]


def test_every_setting_is_documented():
    text = (ROOT / "docs" / "library.md").read_text(encoding="utf-8")
    assert [name for name in Settings.__struct_fields__ if f"`{name}`" not in text] == []


def test_functions_named_for_equations_exist():
    text = (ROOT / "docs" / "papers.md").read_text(encoding="utf-8")
    references = re.findall(r"`([\w/]+\.py)`: ((?:`[\w.]+`(?:, )?)+)", text)
    assert references
    for path, names in references:
        source = (ROOT / "core" / "foveate" / path).read_text(encoding="utf-8")
        for name in re.findall(r"\w+", names):
            assert re.search(rf"(def|class) {name}\b", source), (path, name)
