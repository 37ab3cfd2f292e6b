"""Tests that a type checker accepts correct programs, and reports mistakes in keywords."""

import inspect
import re
import subprocess
import sys
from annotationlib import Format
from dataclasses import fields
from typing import get_args, get_type_hints

import pytest

from foveate import Settings, SettingsKeywords, overlay
from foveate.equations import COMPETITION_RULES
from foveate.settings import SETTING_CHOICES
from tests.project.test_docs import PAGES, ROOT, find_python_examples

HEADER = """\
from pathlib import Path
import cv2
import numpy as np
import PIL.Image
from foveate import Attention, Frame, MapCue, SettingsKeywords, overlay
image = cv2.resize(np.zeros((9, 9, 3), np.uint8), (20, 20))
result = Attention().look(image)
"""
CORRECT_STATEMENTS = [
    'Attention("live", adaptation="robust", top=3, leak=0, blur=None, competition="none")',
    'Attention(cues="intensity,motion").configure(cues=["intensity", MapCue("heat")])',
    'Attention(cues=MapCue("heat"), cue_gains={"motion": 2}, centre_spread=[0.2, 0.3])',
    'Attention(ignore=[(0, 0, 5, 5), "mask.png", Path("mask.png")], scale_gains=np.ones(6))',
    "Attention(ignore=(0, 0, 5, 5)).configure(ignore=Path('mask.png'))",
    'settings: SettingsKeywords = {"top": 3}; Attention(**settings)',
    "Attention(cues=result.settings.cues, ignore=result.settings.ignore)",
    "Attention(cue_gains=result.settings.cue_gains, detail=result.settings.detail)",
    'Attention().process(PIL.Image.new("RGB", (9, 9)))',
    "Attention().look(Frame(image), previous=[image, image])",
    "Attention().process(np.zeros((9, 9), np.float32))",
    'result.draw(image, "heat", opacity=0.3, size=(9, 9), regions={"a": (0, 0, 5, 5)})',
    'overlay.paint(image, result, "outlines", mirror=True, labels=overlay.Labels())',
    'result.get_boxes("xyxy")',
]
INCORRECT_STATEMENTS = [
    'Attention(normalisation="long-term")',
    'Attention(competition="relativ")',
    'Attention(leak="0.2")',
    "Attention(cues=[1])",
    'Attention().configure(detail="medium")',
    'result.draw(image, "heatmap")',
    "result.draw(image, legnd=False)",
    'result.draw(image, mark_scale="2")',
    'result.draw("photo.jpg")',
    "overlay.draw(result, image, id=True)",
    "overlay.paint(image, result, size=(9, 9))",
    'Attention().look(Path("photo.jpg"))',
    "Attention().process([[0, 0]])",
    'result.get_boxes("cxcywh")',
]


@pytest.fixture(scope="module")
def mypy_errors(tmp_path_factory):
    """Return the (module name, line number, message) of each error of `mypy --strict`."""
    programs = {
        "correct": HEADER + "\n".join(CORRECT_STATEMENTS),
        "incorrect": HEADER + "\n".join(INCORRECT_STATEMENTS),
    }
    for page in filter(find_python_examples, PAGES):
        page_name = re.sub(r"\W", "_", str(page.relative_to(ROOT)))
        programs[f"page_{page_name}"] = "\n".join(find_python_examples(page))
    directory = tmp_path_factory.mktemp("programs")
    for name, program in programs.items():
        (directory / f"{name}.py").write_text(program, encoding="utf-8")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", directory]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    return re.findall(r"(\w+)\.py:(\d+): error: (.*)", output)


def test_correct_programs_and_documented_examples_pass_mypy(mypy_errors):
    assert [error for error in mypy_errors if error[0] != "incorrect"] == []


def test_mypy_reports_every_incorrect_statement(mypy_errors):
    line_numbers = {int(number) for name, number, _ in mypy_errors if name == "incorrect"}
    numbered_statements = enumerate(INCORRECT_STATEMENTS, HEADER.count("\n") + 1)
    assert [text for number, text in numbered_statements if number not in line_numbers] == []


def test_settings_keywords_equal_settings_fields():
    keyword_types = get_type_hints(SettingsKeywords)
    assert tuple(keyword_types) == Settings.__struct_fields__
    for name, field_type in get_type_hints(Settings).items():
        if name in SETTING_CHOICES or field_type in (bool, int, float):
            assert keyword_types[name] == field_type | None, name


def test_draw_options_equal_accepted_keywords():
    style_names = {field.name for field in fields(overlay.OverlayStyle)} - {"view"}
    keyword_names = {
        name
        for function in (overlay.draw, overlay.paint)
        for name, parameter in inspect.signature(
            function, annotation_format=Format.STRING
        ).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }
    assert overlay.DrawOptions.__optional_keys__ == style_names | keyword_names


def test_literal_types_equal_their_tables():
    assert get_args(overlay.ViewName.__value__) == tuple(overlay.VIEWS)
    assert SETTING_CHOICES["competition"] == tuple(COMPETITION_RULES)
