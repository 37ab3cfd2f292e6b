"""Reading tables of marks, and the frames that they refer to."""

import math

import pytest

from foveate import Mark, read_marks
from foveate.errors import TableError
from foveate.media import VideoWriter, find_sources
from foveate_app.cli.support.marked_frames import iter_marked_frames
from scripts.support.synthetic_scenes import make_uniform_image
from tests.support.fault_injection import generate_mutations


@pytest.fixture
def table_path(tmp_path):
    return tmp_path / "marks.csv"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("frame,x,y\n12.0,3,4.5\n", Mark(3, 4.5, 2, frame=12)),
        ("My marks\nX;Y;Time\n3;4,5;1:02,5\n", Mark(3, 4.5, 3, time=62.5)),
        ("image,x,y\n007.jpg,3,4\n", Mark(3, 4, 2, image="007.jpg")),
        ("frame,x,y,not_this\n7,,,yes\n", Mark(None, None, 2, frame=7, not_this=True)),
        ("frame,time,x,y\n,0.5,3,4\n", Mark(3, 4, 2, time=0.5)),
        ("source,frame,time,rank,x,y\na.mp4,0,0,1,3,4\n", Mark(3, 4, 2, frame=0, source="a.mp4")),
    ],
)
def test_mark_identifies_frame_by_one_column(table_path, text, expected):
    table_path.write_text(text)
    assert read_marks(table_path) == [expected]


@pytest.mark.parametrize("footer", ["Total,3,50,30", "Mean,1.5,25,15", "TOTAL:,,50,30"])
def test_totals_row_is_skipped_with_warning(table_path, caplog, footer):
    table_path.write_text(f"object,frame,x,y\nball,1,20,10\nball,2,30,20\n{footer}\n")
    assert read_marks(table_path) == [Mark(20, 10, 2, frame=1), Mark(30, 20, 3, frame=2)]
    assert "totals on line 4" in caplog.text


def test_marks_at_image_edge_are_read_as_pixels(table_path):
    table_path.write_text("frame,x,y\n0,0,0\n0,0.5,40\n")
    assert [(mark.x, mark.y) for mark in read_marks(table_path)] == [(0, 0), (0.5, 40)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n", "needs a column 'frame', 'time'"),
        ("frame,x,y\n1.5,1,2\n", "line 2: frame is 1.5"),
        ("frame,x,y\n-1,1,2\n", "integers from 0"),
        ("time,x,y\n-1,1,2\n", "seconds from 0"),
        ("frame,x,y\n1,1,2\n1,1\n", "line 3: y has no value"),
        ("frame,x,y\n1,1,2\n2,,\n", "line 3: x has no value"),
        ("frame,x,y\n,1,2\n", "frame has no value"),
        ("frame,x,y\n0,0.25,0.8\n", r"line 2: .0.25, 0.8. looks like fractions"),
        ("frame;x;y\n0;200;80\n1;1;0,5\n", "line 3: .* fractions"),
        ("frame,x,y\n0,-0.2,0.4\n", "fractions"),
        ("who,frame,x,y\na,0,9,5\na,1,8,7\na,2,9,6\nYhteensä,3,26,18\n", "line 5: .* sums"),
    ],
)
def test_invalid_table_error_names_cause(table_path, text, message):
    table_path.write_text(text, "utf-8")
    with pytest.raises(TableError, match=message):
        read_marks(table_path)


@pytest.mark.parametrize(
    "text",
    ["frame,x,y\n0,120.5,80\n12,1300,64\n", 'Time;X;Y;Image\r\n1:02,5;1.200;8,5;\r\n;3;4;"a.png"'],
)
def test_mutated_table_gives_valid_marks_or_table_error(table_path, text):
    messages = []
    marks = []
    for content in generate_mutations(text, 2000):
        table_path.write_bytes(content)
        try:
            marks += read_marks(table_path)
        except TableError as error:
            messages.append(str(error))
    assert min(len(messages), len(marks)) > 100
    assert all(str(table_path) in message and len(message) < 1000 for message in messages)
    for mark in marks:
        assert math.isfinite(mark.x + mark.y + (mark.time or 0))
        assert (mark.frame, mark.time, mark.image).count(None) == 2


def test_boxes_and_negative_marks_are_read_with_points(table_path):
    table_path.write_text(
        "Frame;X;Y;Box width;Box height;Not this\n1;5;6;;;\n2;0,5;0,5;30;40;no\n3;7;8;;;Yes\n"
    )
    actual = [(mark.x, mark.width, mark.height, mark.not_this) for mark in read_marks(table_path)]
    assert actual == [(5, None, None, False), (0.5, 30, 40, False), (7, None, None, True)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,5,6,30,,", "width and a height"),
        ("1,5,6,,,maybe", "write yes"),
        ("1,.5,.5,.1,.1,", "fractions"),
    ],
)
def test_invalid_box_or_not_this_error_names_line(table_path, row, message):
    table_path.write_text(f"frame,x,y,box_width,box_height,not_this\n{row}\n")
    with pytest.raises(TableError, match=f"line 2.*{message}"):
        read_marks(table_path)


def test_marked_frame_includes_previous_frame(table_path, tmp_path):
    with VideoWriter(tmp_path / "clip.mp4", 25) as writer:
        for index in range(5):
            writer.write(make_uniform_image(40 * index, (64, 48)), index / 25)
    table_path.write_text("frame,x,y\n3,10,20\n0,30,40\n")
    examples = iter_marked_frames(table_path, find_sources([tmp_path / "clip.mp4"]).inputs)
    actual = [
        (frame.index, marks, previous and previous.index) for frame, marks, previous in examples
    ]
    assert actual == [(0, [(30, 40)], None), (3, [(10, 20)], 2)]


@pytest.mark.parametrize("size_columns", ["width,height", "W,H"])
def test_width_and_height_columns_give_boxes(table_path, caplog, size_columns):
    table_path.write_text(f"frame,x,y,{size_columns}\n1,300,60,40,90\n2,5,6,42,88\n")
    coordinates = [mark.to_coordinates((640, 480)) for mark in read_marks(table_path)]
    assert coordinates == [(300, 60, 40, 90), (5, 6, 42, 88)]
    assert not caplog.text


def test_width_and_height_of_image_give_points_with_warning(table_path, caplog):
    table_path.write_text("frame,x,y,width,height\n1,300,60,640,480\n2,5,6,640,480\n")
    coordinates = [mark.to_coordinates((640, 480)) for mark in read_marks(table_path)]
    assert coordinates == [(300, 60), (5, 6)]
    assert "width and height could be the image's size" in caplog.text


def test_box_size_columns_take_precedence_over_image_size(table_path):
    table_path.write_text("frame,x,y,width,height,box_width,box_height\n1,3,6,640,480,20,30\n")
    assert [(mark.width, mark.height) for mark in read_marks(table_path)] == [(20, 30)]
