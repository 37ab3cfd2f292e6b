"""Property tests of the table readers: the way in which a table is saved changes no value."""

import csv
import io
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foveate import read_marks
from foveate.errors import TableError
from foveate.evaluation import GazeTableFormat
from foveate.evaluation.gaze.reader import read_gaze_table
from foveate.export.region_table import read_regions

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)

#: Pixel values in steps of 0.25, which have at most two decimals.
coordinates = st.integers(8, 8000).map(lambda quarter_count: quarter_count / 4)
rectangles = st.lists(st.tuples(*[coordinates] * 4), min_size=1, max_size=3)
#: For each fixation, its position and its number of sample rows.
sampled_fixations = st.lists(
    st.tuples(coordinates, coordinates, st.integers(1, 12)), min_size=1, max_size=6
)


@pytest.fixture(scope="module")
def table_path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


@st.composite
def encode_table(draw, header, rows):
    """Return `header` and `rows` as the bytes of a file, in a randomly drawn dialect."""
    decimal_separator = draw(st.sampled_from(".,"))
    change_case = draw(st.sampled_from([str, str.upper, str.lower]))
    column_order = draw(st.permutations(range(len(header))))
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=draw(st.sampled_from(",;\t|")),
        lineterminator=draw(st.sampled_from(["\n", "\r\n", "\r"])),
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    )
    writer.writerows(draw(st.sampled_from([[], [["Study 7"], []]])))
    writer.writerow([change_case(header[index]) for index in column_order])
    for row in rows:
        writer.writerows([[""] * len(header)] * draw(st.integers(0, 1)))
        writer.writerow([str(row[index]).replace(".", decimal_separator) for index in column_order])
    return text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig"])))


@seeded
@given(st.data(), rectangles)
def test_marks_are_independent_of_dialect(table_path, data, boxes):
    rows = [(index, *box) for index, box in enumerate(boxes)]
    table_path.write_bytes(data.draw(encode_table(["frame", "x", "y", "width", "height"], rows)))
    marks = read_marks(table_path)
    assert [(mark.frame, mark.x, mark.y, mark.width, mark.height) for mark in marks] == rows


@seeded
@given(st.data(), rectangles, st.booleans())
def test_regions_are_independent_of_dialect_and_total_row(table_path, data, boxes, has_total):
    rows = [(f"area {index}", *box) for index, box in enumerate(boxes)]
    footer = [("Total", *map(sum, zip(*boxes, strict=True)))] if has_total else []
    header = ["name", "x", "y", "width", "height"]
    table_path.write_bytes(data.draw(encode_table(header, rows + footer)))
    assert [(region.name, *region.rectangle) for region in read_regions(table_path)] == rows


@seeded
@given(st.data(), sampled_fixations, st.booleans())
def test_sample_rows_are_merged_into_fixations(table_path, data, fixations, has_user_columns):
    header = ["Recording timestamp [ms]", "Eye movement type", "Eye movement type index"]
    header += ["Fixation point X", "Fixation point Y"]
    rows = [
        (500 * index + 8 * sample_index, "Fixation", index, x, y)
        for index, (x, y, sample_count) in enumerate(fixations)
        for sample_index in range(sample_count)
    ]
    table_path.write_bytes(data.draw(encode_table(header, rows)))
    columns = {"x": header[3], "y": header[4]} if has_user_columns else {}
    actual = read_gaze_table(table_path, GazeTableFormat(columns)).fixations
    assert actual.points.tolist() == [[x, y] for x, y, _ in fixations]
    assert actual.times == pytest.approx([0.5 * index for index in range(len(fixations))])


@seeded
@given(st.data(), sampled_fixations)
def test_gazepoint_position_is_last_valid_row(table_path, data, fixations):
    rows = []
    for index, (x, y, sample_count) in enumerate(fixations):
        rows += [(x + drift, y, index, index, 1) for drift in reversed(range(sample_count))]
        rows.append((0, 0, index, index, 0))
    header = ["FPOGX", "FPOGY", "FPOGS", "FPOGID", "FPOGV"]
    table_path.write_bytes(data.draw(encode_table(header, rows)))
    actual = read_gaze_table(table_path, GazeTableFormat()).fixations
    assert actual.points.tolist() == [[x, y] for x, y, _ in fixations]


@pytest.mark.filterwarnings("error")
@seeded
@given(st.data())
def test_arbitrary_fields_yield_records_or_table_error(table_path, data):
    header = ["name", "frame", "x", "y", "width", "height", "t_ms"]
    fields = st.sampled_from(["", "7", "12", "-3", "0.5", "1e400", "NA", "Total", "1:05", '"'])
    rows = data.draw(st.lists(st.tuples(*[fields] * len(header)), max_size=4))
    table_path.write_bytes(data.draw(encode_table(header, rows)))
    readers = [
        read_marks,
        read_regions,
        lambda path: read_gaze_table(path, GazeTableFormat()).fixations,
    ]
    for read_records in readers:
        with suppress(TableError):
            assert 0 < len(read_records(table_path)) <= len(rows)
