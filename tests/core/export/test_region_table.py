"""Tests of reading and writing region tables, and of assigning regions to sources."""

import random

import pytest

from foveate import FoveateError
from foveate.evaluation.gaze.reader import read_gaze_table
from foveate.evaluation.gaze.table_format import GazeTableFormat
from foveate.export import (
    group_regions_by_source,
    read_regions,
    shorten_source_names,
    write_regions,
)
from foveate.statistics import Region

HEADER = "name,x,y,width,height,source,start,end\n"


def read_regions_from_text(directory, text):
    (directory / "r.csv").write_text(text, encoding="utf-8")
    return read_regions(directory / "r.csv")


def group_region_sources(region_sources, source_names):
    """Return, for each of `source_names`, the `region_sources` that are assigned to it."""
    regions = [Region(str(source), 0, 0, 9, 9, source) for source in region_sources]
    groups = group_regions_by_source(regions, source_names)
    return [[region.source for region in group] for group in groups]


def test_regions_round_trip_through_csv(tmp_path):
    rng = random.Random(0)
    regions = []
    for name in ["=1+1", "a;@b", 'say "hi"', "Total", "# 1", "正門", "'quoted'", "1,5", "Media"]:
        rectangle = [rng.uniform(1, 999) for _ in range(4)]
        regions.append(Region(name, *rectangle, source="+a.mp4", start=rng.random(), end=2.125))
    write_regions(tmp_path / "r.csv", regions)
    assert read_regions(tmp_path / "r.csv") == regions
    assert ",=" not in (tmp_path / "r.csv").read_text(encoding="utf-8")


def test_read_regions_accepts_semicolons_and_decimal_commas(tmp_path):
    text = "Name;X;Y;Width;Height;Start;End\r\nLogo;1,5;2;30;40;1:05,5;\r\nlogo;1;2;3;4;;2\r\n"
    assert read_regions_from_text(tmp_path, text) == [
        Region("Logo", 1.5, 2, 30, 40, start=65.5),
        Region("Logo", 1, 2, 3, 4, end=2),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,1,2,,4", "width has no value"),
        (",1,2,3,4", "needs a name"),
        ("a,0.1,0.2,0.3,0.4", "fractions"),
        ("a,1,2,3,4,,5,5", "end after"),
        ("a,1,2,3,4,,-1,", "0 s or later"),
    ],
)
def test_invalid_row_raises_error_with_line_number(tmp_path, row, message):
    with pytest.raises(FoveateError, match=f"line 2: .*{message}"):
        read_regions_from_text(tmp_path, HEADER + row)


def test_regions_are_assigned_to_matching_sources(caplog):
    region_sources = [None, "V1\\Page.png", "v2/page.png", "advert", "v3/page.png"]
    source_names = ["x/v1/page.png", "x/v2/page.png", "advert.mp4"]
    assert group_region_sources(region_sources, source_names) == [
        [None, "V1\\Page.png"],
        [None, "v2/page.png"],
        [None, "advert"],
    ]
    assert "v3/page.png" in caplog.text


def test_unmatched_or_ambiguous_region_source_raises_error():
    with pytest.raises(FoveateError, match="none of these"):
        group_region_sources(["v1/page.png"], ["v2/page.png"])
    with pytest.raises(FoveateError, match=r"source 'page\.png' may be v1.page\.png or v2"):
        group_region_sources(["page.png"], ["v1/page.png", "v2/page.png"])


def test_shortened_source_names_are_unique():
    names = ["/x/v1/page.png", "/x/v2/page.png", "/x/a.png", "http://host/a.mp4"]
    expected = ["v1/page.png", "v2/page.png", "a.png", "http://host/a.mp4"]
    assert shorten_source_names(names) == expected


def test_region_named_total_is_not_dropped_as_total_row(tmp_path):
    text = "name,x,y,width,height\nTotal,1,2,3,4\nCount,5,6,7,8\n"
    assert [region.name for region in read_regions_from_text(tmp_path, text)] == ["Total", "Count"]


def test_gaze_reader_rejects_region_table(tmp_path):
    write_regions(tmp_path / "r.csv", [Region("logo", 1, 2, 3, 4)])
    with pytest.raises(FoveateError, match="table of regions"):
        read_gaze_table(tmp_path / "r.csv", GazeTableFormat())


@pytest.mark.parametrize(
    "footer",
    ["Total,40,60,150,90", "Grand total,,,150,90", "Total,40,60,150,90\nAverage,20,30,75,45"],
)
def test_summary_row_is_skipped_with_warning(tmp_path, caplog, footer):
    text = f"name,x,y,width,height\nlogo,10,20,100,50\nprice,30,40,50,40\n{footer}\n"
    assert [region.name for region in read_regions_from_text(tmp_path, text)] == ["logo", "price"]
    assert "totals on line 4" in caplog.text


def test_region_named_total_is_kept_for_each_source_above_summary_row(tmp_path):
    text = "source,name,x,y,width,height\na,Total,1,2,3,4\nb,Total,1,2,3,4\nTotal,,2,4,6,8\n"
    assert [region.source for region in read_regions_from_text(tmp_path, text)] == ["a", "b"]
