"""The SVG plot of scores."""

from xml.etree import ElementTree

import numpy as np
import pytest

from foveate.evaluation import METRICS, Scores, write_score_plot


def make_scores(names):
    values = dict.fromkeys(METRICS, np.array([0.2, 0.4, 0.9]))
    return Scores(["a", "b", "c"], dict.fromkeys(names, values))


@pytest.mark.filterwarnings("error")
def test_user_text_is_written_literally(tmp_path):
    names = ["$x^2$", r"$\broken{$", "_underscore", "<b>&", "日本語"]
    write_score_plot(make_scores(names), tmp_path / "a.svg", "from $5 to $6", ["nss"])
    texts = list(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert set(names) <= set(texts)
    assert any(text.endswith(": from $5 to $6") for text in texts)


def test_equal_scores_give_identical_files(tmp_path):
    for name in ("a.svg", "b.svg"):
        write_score_plot(make_scores(["model"]), tmp_path / name, metrics=["s"])
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()
