"""Tests of a result as records, as boxes and as HTML for a notebook."""

import base64
import json
import re

import cv2
import numpy as np
import pytest

from foveate import Attention, MapCue, open_source
from foveate.errors import OutputError, SettingsError
from foveate.export import Export, Outputs
from foveate.stimuli import two_discs

BLANK_IMAGE = np.full((90, 160, 3), 128, np.uint8)


def decode_images(html):
    encoded_images = re.findall(r'src="data:image/png;base64,([^"]*)"', html)
    buffers = [np.frombuffer(base64.b64decode(text), np.uint8) for text in encoded_images]
    return [cv2.imdecode(buffer, cv2.IMREAD_COLOR) for buffer in buffers]


@pytest.mark.parametrize("boxes", [False, True])
def test_records_equal_exported_spots_table(tmp_path, boxes):
    (tmp_path / "frames").mkdir()
    for index in range(3):
        image = np.roll(two_discs((320, 180)), 2 * index, axis=1)
        cv2.imwrite(str(tmp_path / "frames" / f"{index}.png"), image)
    attention = Attention(cues="motion,intensity,chromaticity")
    outputs = Outputs(spots=tmp_path / "spots.jsonl", boxes=boxes)
    records = []
    with (
        open_source(tmp_path / "frames") as source,
        Export(outputs, ["discs"], attention) as export,
        export.source(0) as writer,
    ):
        for frame in source:
            result = attention.process(frame)
            writer.write(frame, result)
            records += result.to_records("discs", boxes=boxes)
    rows = [json.loads(line) for line in outputs.spots.read_text().splitlines()]
    assert [list(record.items()) for record in records] == [list(row.items()) for row in rows]
    assert records[-1]["file"].endswith("2.png")


def test_records_reject_cue_named_as_another_key():
    cue = MapCue("rank", lambda image: image[..., 0])
    result = Attention(cues=[cue], normalization="instantaneous").look(two_discs())
    with pytest.raises(OutputError, match="The cue rank"):
        result.to_records()


def test_boxes_equal_bounding_rectangles_of_masks():
    image = BLANK_IMAGE.copy()
    image[10:22, 20:44] = (0, 0, 255)
    image[50:74, 110:122] = (0, 200, 0)
    result = Attention().look(image)
    expected = np.array([cv2.boundingRect(np.uint8(result.mask(spot))) for spot in result.spots])
    assert len(expected) > 1
    assert np.array_equal(result.get_boxes(), expected)
    corners = [(x, y, x + width, y + height) for x, y, width, height in expected]
    assert np.array_equal(result.get_boxes("xyxy"), corners)


def test_unknown_box_format_names_valid_ones():
    with pytest.raises(SettingsError, match="format must be xywh or xyxy, not 'cxcywh'"):
        Attention().look(BLANK_IMAGE).get_boxes("cxcywh")


def test_result_without_spots_converts_to_empty_values():
    result = Attention().process(BLANK_IMAGE)
    assert result.to_records() == []
    assert result.get_boxes("xyxy").shape == (0, 4)
    assert "no spots" in result._repr_html_()


def test_html_shows_pie_charts_map_and_row_per_spot():
    cue = MapCue("tint", lambda image: image[..., 0], rgb=(0, 255, 0))
    result = Attention(cues=[cue], normalization="instantaneous").look(two_discs())
    html = result._repr_html_()
    spot_image, map_image = decode_images(html)
    rows_above_legend = spot_image[: 2 * len(spot_image) // 3]
    assert (rows_above_legend == (0, 255, 0)).all(axis=2).any()
    scale = map_image.shape[1] / result.size[0]
    spot = result.spots[0]
    assert map_image[round(spot.y * scale), round(spot.x * scale)].sum() > map_image[5, 5].sum()
    assert html.count("<tr>") == 1 + len(result.spots)


def test_html_escapes_cue_name():
    cue = MapCue("tint", lambda image: image[..., 0])
    cue.name = "<b>tint</b>"  # A subclass of Cue can have any name.
    html = Attention(cues=[cue], normalization="instantaneous").look(two_discs())._repr_html_()
    assert "&lt;b&gt;tint" in html
    assert "<b>" not in html


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2), (640, 360)])
def test_html_has_two_images_for_any_frame_shape(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert [max(image.shape) for image in decode_images(Attention().look(image)._repr_html_())] == [
        480,
        480,
    ]


def test_relabelled_result_keeps_file_of_frame(tmp_path):
    for index in range(2):
        cv2.imwrite(str(tmp_path / f"{index}.png"), two_discs((320, 180)))
    with open_source(tmp_path) as source:
        result = Attention().process(source.frame_at(0))
    assert result.relabel_tracks([], lambda label: label).path == tmp_path / "0.png"
