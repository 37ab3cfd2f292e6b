"""Reading CSV tables in the dialects that people and spreadsheets produce."""

import math

import pytest

from foveate.errors import TableError
from foveate.io import table_reader
from foveate.io.table_reader import read_table

STANDARD_CSV = "name,x,y\nä.png,12.5,1300\nb.png,-3,0.25\n"
CSV_DIALECTS = {
    "semicolons and decimal commas": "name;x;y\nä.png;12,5;1300\nb.png;-3;0,25\n",
    "tabs": STANDARD_CSV.replace(",", "\t"),
    "a BOM and CRLF": "\ufeff" + STANDARD_CSV.replace("\n", "\r\n"),
    "CR alone": STANDARD_CSV.replace("\n", "\r"),
    "letter case and spaces": " Name , X ,Y\nä.png , 12.5, 1300 \nb.png,\u22123,.25",
    "a title and empty rows": 'Marks, 5" screen\n\nname,x,y\n,,\nä.png,12.5,1300\n\nb.png,-3,0.25',
    "Excel's hint": "sep=;\n" + STANDARD_CSV.replace(",", ";"),
    "quoted decimal commas": 'name,x,y\n"ä.png","12,5","1300"\n"b.png","-3","0,25"\n',
    "thousands, German": "name;x;y\nä.png;12,5;1.300\nb.png;-3;0,25\n",
    "thousands, English": 'name,x,y\nä.png,12.5,"1,300"\nb.png,-3,2.5E-1\n',
    "thousands, French": "name;x;y\nä.png;12,5;1\u202f300\nb.png;-3;0,25\n",
    "more columns, reordered": ",y,note,x,name,,\n0,1300,hi,12.5,ä.png,,\n1,0.25,,-3,b.png\n",
    "a total": STANDARD_CSV + "Total,9.5,1300.25\n",
    "statistics": STANDARD_CSV + "\nAverage:,4.75,650.125\nMax,12.5,1300\nGrand Total,#REF!,\n",
    "subtotals": "name;x;y\nä.png;12,5;1300\nä.png Ergebnis;12,5;1300\nb.png;-3;0,25\nSumme;9,5;",
    "concatenated files": "# name,x,y\nä.png,12.5,1300\n# second part\nname,x,y\nb.png,-3,0.25\n",
}


def parse_coordinates(table):
    return table.parse_numbers("x").tolist(), table.parse_numbers("y").tolist()


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ("x", "y"), ("name",), **options)

    return write_and_read


@pytest.mark.parametrize(
    "text", [STANDARD_CSV, *CSV_DIALECTS.values()], ids=["standard", *CSV_DIALECTS]
)
def test_every_dialect_gives_same_values(read_content, text):
    table = read_content(text)
    assert table.get_strings("name") == ["ä.png", "b.png"]
    assert parse_coordinates(table) == ([12.5, -3], [1300, 0.25])


@pytest.mark.parametrize(
    "names",
    ["ann Max", "mean ann", "mean ann mean", "ann total total", "ann Total_Recall", "bo ann_total"],
)
def test_name_resembling_total_label_is_kept_as_data(read_content, names):
    names = [name.replace("_", " ") for name in names.split()]
    table = read_content("name,x,y\n" + "".join(f"{name},1,2\n" for name in names))
    assert table.get_strings("name") == names


def test_values_and_line_numbers_are_preserved_across_blocks(read_content, monkeypatch):
    monkeypatch.setattr(table_reader, "_BLOCK_ROWS", 3)
    for row_count in range(2, 9):
        rows = [f"n{index},{index},1" for index in range(row_count)]
        table = read_content("\n".join(["name,x,y", rows[0], "Total,0,1", *rows[1:], "last,?,1"]))
        assert table.get_strings("name") == [*(f"n{index}" for index in range(row_count)), "last"]
        with pytest.raises(TableError, match=f"line {row_count + 3}: x is '.'"):
            table.parse_numbers("x")


def test_line_numbers_account_for_blank_lines_and_multiline_fields(read_content):
    assert read_content('Title\n\nx,y,name\n1,2,"two\nlines"\n\n3,4,b\n').line_numbers.tolist() == [
        4,
        7,
    ]


def test_column_aliases_select_columns(read_content):
    table = read_content("Gaze X;x;Gaze-Y\n1;2;3\n", column_aliases={"x": "gaze x", "y": "Gaze Y"})
    assert parse_coordinates(table) == ([1], [3])
    assert "name" not in table
    with pytest.raises(TableError, match="no column 'file'"):
        read_content("x,y\n1,2\n", column_aliases={"name": "file"})


def test_point_is_decimal_separator_in_comma_separated_file(read_content):
    assert read_content("x,y\n1.234,5\n").parse_numbers("x").tolist() == [1.234]


def test_timecodes_and_missing_values_are_parsed(read_content):
    table = read_content("x;y\n1:05,5;NA\n1:00:02;\n7;-\n")
    assert table.parse_numbers("x", allow_timecode=True).tolist() == [65.5, 3602, 7]
    assert all(map(math.isnan, table.parse_numbers("y")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "x;y\n1;2\n1.234;5\n",
            r"line 3: x is '1.234', which may mean 1.234 or 1234; write 1.2340",
        ),
        ('x,y\n"1,234",5\n', "line 2: x is '1,234', which may mean"),
        ("x;y\n1,5;2.5\n1,234;5\n", "line 3: .* may mean"),
        ("x,y\n12,5,80\n", "line 2: 3 values under 2 columns"),
        ("x,y\nleft,2\n", "line 2: x is 'left', which is not a number"),
        ("x,y\n1e999,2\n", "not a number"),
        ("x,y\n1_0,2\n", "not a number"),
        ('x,y,name\n1,2,"open\n3,4,b\n', "line 2: a quote is out of place"),
        ("Title\nname;x\na;1\n", "no column 'y'. Its header seems to be 'name, x'"),
        ("x,y,X\n1,2,3\n", "more than one column 'x'"),
        ("x,y\n\n", "no rows"),
        ("", "is empty"),
        ("x,y\nTotal,2\n", "no rows"),
        ("x,y\n1\x002,3\n", "holds zero bytes"),
        pytest.param("x,y\n" + "1," * 1_100_000, "a line of over a megabyte", id="long line"),
        (STANDARD_CSV.encode("utf-16"), "save it as 'CSV UTF-8'"),
        (STANDARD_CSV.encode("cp1252"), "not UTF-8"),
    ],
)
def test_malformed_table_raises_descriptive_error(read_content, content, message):
    with pytest.raises(TableError, match=message):
        read_content(content).parse_numbers("x")


def test_missing_or_oversized_file_is_rejected(read_content, tmp_path, monkeypatch):
    with pytest.raises(TableError, match="Cannot read"):
        read_table(tmp_path / "absent.csv", ("x",))
    monkeypatch.setattr(table_reader, "MAX_ROWS", 50)
    with pytest.raises(TableError, match="over 50 rows; split it"):
        read_content("x,y\r" + "1,2\r" * 200)
    monkeypatch.setattr(table_reader, "MAX_FILE_BYTES", 10)
    with pytest.raises(TableError, match="split it"):
        read_content(STANDARD_CSV)
