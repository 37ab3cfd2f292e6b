"""Tests of the drawn overlay: markers, views, the gauge, text and input formats."""

from types import SimpleNamespace
from unittest.mock import Mock

import cv2
import numpy as np
import PIL.Image
import pytest

from foveate import CUES, Attention, FoveateError, Frame
from foveate.overlay import VIEWS, Labels, draw, draw_map, paint
from foveate.overlay.layers.context import get_cue_colours
from foveate.overlay.layers.gauge import format_gauge_value
from foveate.overlay.layers.legend import draw_legend
from foveate.overlay.layers.rings import build_rings
from foveate.overlay.raster.canvas import Canvas
from foveate.overlay.raster.text import SUPPORTED_CHARACTERS, render_text
from tests.support.stub_results import make_stub_result, make_stub_spot

SHARES = {"intensity": 0.2, "chromaticity": 0.5, "orientation": 0.3}
CHROMATICITY_ONLY = {"chromaticity": 1.0}


def make_grey_image(level=100, size=(1280, 720)):
    width, height = size
    return np.full((height, width, 3), level, np.uint8)


def find_cue_pixels(image, cue_name):
    """Return a mask of the pixels that have exactly the colour of the cue."""
    return (image[..., :3] == CUES[cue_name].rgb[::-1]).all(axis=2)


def find_changed_pixels(image, background_level=100):
    return (image != background_level).any(axis=2)


def locate_chromaticity_pie(image):
    """Return the centroid (y, x) of the pixels in the chromaticity colour."""
    return np.mean(np.nonzero(find_cue_pixels(image, "chromaticity")), axis=1)


@pytest.fixture(scope="module")
def two_disc_image():
    image = make_grey_image(size=(320, 240))
    cv2.circle(image, (80, 90), 14, (30, 30, 220), -1)
    cv2.circle(image, (230, 150), 14, (220, 60, 30), -1)
    return image


def test_pie_slice_areas_equal_shares():
    result = make_stub_result([make_stub_spot(600, 400, shares=SHARES)])
    output = draw(result, make_grey_image(), mark_scale=3, legend=False)
    areas = np.array([find_cue_pixels(output, cue_name).sum() for cue_name in SHARES])
    assert areas / areas.sum() == pytest.approx(list(SHARES.values()), abs=0.015)


@pytest.mark.parametrize("background", [(0, 0, 0), (255, 255, 255), (40, 40, 230), (160,) * 3])
def test_ring_contrasts_with_any_background_and_leaves_interior_unchanged(background):
    image = make_grey_image()
    image[:] = background
    output = draw(make_stub_result([make_stub_spot(600, 400, radius=40)]), image)
    difference = np.abs(output.astype(int) - image).max(axis=2)
    assert difference[400, 545:570].max() > 90
    assert not difference[375:425, 575:625].any()


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("scale", [0.5, 1, 1.5])
def test_ring_is_centred_on_spot_at_any_output_size(scale, mirror):
    result = make_stub_result([make_stub_spot(300, 400, radius=60)])
    size = round(1280 * scale), round(720 * scale)
    output = draw(result, make_grey_image(), size=size, mirror=mirror, legend=False)
    changed = find_changed_pixels(output)
    x = (1279 - 300 if mirror else 300) * scale
    y = 400 * scale
    assert np.flatnonzero(changed[round(y)])[[0, -1]].mean() == pytest.approx(x, abs=1.1)
    assert np.flatnonzero(changed[:, round(x)])[[0, -1]].mean() == pytest.approx(y, abs=1.1)


@pytest.mark.parametrize("scale", [0.5, 1, 1.5])
def test_ring_radius_scales_with_image_size(scale):
    result = make_stub_result([make_stub_spot(600, 400, radius=60)])
    image = make_grey_image(size=(round(1280 * scale), round(720 * scale)))
    centre_row = find_changed_pixels(draw(result, image, legend=False))[round(400 * scale)]
    assert np.ptp(np.flatnonzero(centre_row)) / 2 / scale == pytest.approx(67, abs=5)


@pytest.mark.parametrize("view", VIEWS)
def test_mirror_flips_image_but_not_text(view):
    image = np.random.default_rng(0).integers(0, 255, (720, 1280, 3), np.uint8)
    result = make_stub_result([make_stub_spot(300, 400, radius=18)])
    flipped_outline = (1279, 0) + result.outline(result.spots[0]) * (-1, 1)
    flipped_result = make_stub_result(
        [make_stub_spot(979, 400, radius=18)], outline=lambda _: flipped_outline
    )
    actual = draw(result, image, view, mirror=True)
    expected = draw(flipped_result, image[:, ::-1], view)
    assert np.abs(actual.astype(int) - expected).max() <= 8


def test_transient_ring_is_dashed_and_persistent_ring_is_solid_with_optional_id():
    def draw_spot(*, persistent, ids=False):
        spot = make_stub_spot(600, 400, radius=60, track_id=7, persistent=persistent)
        return draw(make_stub_result([spot], index=20), make_grey_image(), legend=False, ids=ids)

    def measure_white_fraction(image):
        polar = cv2.warpPolar(image, (80, 360), (600, 400), 80, cv2.INTER_LINEAR)
        return (polar[:260, 55:70].min(axis=2).max(axis=1) > 200).mean()

    def find_top_edge(image):
        return np.nonzero(find_changed_pixels(image))[0].min()

    transient = draw_spot(persistent=False)
    persistent = draw_spot(persistent=True)
    with_id = draw_spot(persistent=True, ids=True)
    assert measure_white_fraction(persistent) == 1
    assert 0.3 < measure_white_fraction(transient) < 0.75
    assert find_top_edge(transient) == find_top_edge(persistent) > find_top_edge(with_id) + 10


def test_untracked_spot_is_drawn_as_transient():
    def draw_spots(second_track_id):
        spots = [
            make_stub_spot(200, 200, track_id=1),
            make_stub_spot(600, 400, track_id=second_track_id),
        ]
        return draw(make_stub_result(spots, index=20), make_grey_image())

    assert np.array_equal(draw_spots(None), draw_spots(2))


def test_trail_fades_with_age():
    result = make_stub_result([make_stub_spot(600, 400, track_id=1, persistent=True)])
    result.tracks[1].trail = np.column_stack([np.linspace(420, 600, 30), np.full(30, 400)])
    oldest, middle, newest = draw(result, make_grey_image())[400, [430, 500, 565], 1].astype(int)
    assert oldest + 20 < middle < newest - 20


def test_pies_are_fully_visible_in_corners_and_in_clusters():
    def measure_pie_area(*positions):
        spots = [make_stub_spot(x, y, shares=CHROMATICITY_ONLY) for x, y in positions]
        output = draw(make_stub_result(spots), make_grey_image(), legend=False)
        return find_cue_pixels(output, "chromaticity").sum()

    isolated_area = measure_pie_area((200, 400), (500, 400), (800, 400), (1100, 400))
    assert measure_pie_area((0, 0), (1279, 0), (0, 719), (1279, 719)) == isolated_area
    assert measure_pie_area((600, 400), (645, 400), (620, 445), (575, 445)) == isolated_area


@pytest.mark.parametrize("x", [600, 1270])
def test_pie_is_adjacent_to_its_ring(x):
    spot = make_stub_spot(x, 400, radius=20, shares=CHROMATICITY_ONLY)
    output = draw(make_stub_result([spot]), make_grey_image(), legend=False)
    rows, columns = np.nonzero(find_cue_pixels(output, "chromaticity"))
    assert 23 < np.hypot(columns - x, rows - 400).min() < 2 * 23


@pytest.mark.parametrize("size", [(320, 180), (640, 480), (1280, 720), (1920, 1080)])
def test_first_pie_spans_a_tenth_to_a_fifth_of_image_height(size):
    result = make_stub_result([make_stub_spot(600, 400, shares=CHROMATICITY_ONLY)])
    output = draw(result, make_grey_image(), size=size, legend=False)
    rows, _ = np.nonzero(find_cue_pixels(output, "chromaticity"))
    assert 0.1 < np.ptp(rows) / size[1] < 0.2


@pytest.mark.parametrize("size", [(320, 180), (1280, 720)])
def test_black_slice_is_enclosed_by_white_on_black_image(size):
    spot = make_stub_spot(600, 400, shares={"intensity": 0.5, "chromaticity": 0.5})
    output = draw(make_stub_result([spot]), make_grey_image(0), size=size, legend=False)
    red_mask = find_cue_pixels(output, "chromaticity")
    _, labels = cv2.connectedComponents((output.max(axis=2) < 200).astype(np.uint8), connectivity=4)
    rows, columns = np.nonzero(red_mask)
    # The black half is to the right of the red half.
    slice_label = labels[round(rows.mean()), round(2 * columns.max() - columns.mean()) + 4]
    assert (labels == slice_label).sum() == pytest.approx(red_mask.sum(), rel=0.5)


def test_legend_is_translucent_only_over_a_spot():
    def measure_transmission(x, y):
        result = make_stub_result([make_stub_spot(x, y, radius=40)])
        dark, light = (draw(result, make_grey_image(level)) for level in (0, 200))
        return np.median(light[685:705, 90:110] - dark[685:705, 90:110]) / 200

    assert measure_transmission(100, 695) > 0.6
    assert measure_transmission(100, 300) < 0.25


def test_pie_moves_continuously_when_spots_cross():
    labels = Labels()
    positions = []
    for x in range(200, 400):
        spots = [
            make_stub_spot(x, 340, shares=CHROMATICITY_ONLY, track_id=1),
            make_stub_spot(320, 300, shares={"intensity": 1.0}, track_id=2),
        ]
        result = make_stub_result(spots, (640, 480), index=x)
        output = draw(result, make_grey_image(size=(640, 480)), legend=False, labels=labels)
        positions.append(locate_chromaticity_pie(output))
    assert np.abs(np.diff(positions, axis=0)).max() < 20


@pytest.mark.parametrize("mark_scale", [0.5, 1, 1.7, 2.5])
def test_pies_avoid_rings_legend_and_other_pies(mark_scale):
    rng = np.random.default_rng(16)
    for _ in range(40):
        # A cluster of spots near the legend.
        positions = rng.uniform((0, 400), (700, 719)) + rng.normal(0, 90, (6, 2))
        positions = positions.clip(0, (1279, 719))
        result = make_stub_result([make_stub_spot(x, y, rng.uniform(10, 60)) for x, y in positions])
        canvas = Canvas(make_grey_image(), (1280, 720), mirror=False, mark_scale=mark_scale)
        draw_legend(
            canvas, result, cue_colours=get_cue_colours(result), colour_bar_title="saliency"
        )
        rings = build_rings(canvas, result, steady=True)
        occupied = find_changed_pixels(canvas.pixels).astype(np.uint8)
        for ring in rings[:3]:
            cv2.circle(occupied, (round(ring.x), round(ring.y)), int(ring.radius), 1, cv2.FILLED)
        radius = canvas.to_pixels(36)
        for centre in Labels().arrange_pie_charts(canvas, rings, [radius] * 6, time=0):
            pie_mask = np.zeros_like(occupied)
            cv2.circle(pie_mask, np.rint(centre).astype(int), radius, 1, cv2.FILLED)
            assert (pie_mask & occupied).sum() < 0.03 * pie_mask.sum()
            occupied |= pie_mask


def test_ring_opacity_falls_to_zero_with_relative_saliency():
    relative_saliency_by_x = {200: 1, 500: 0.5, 800: 0.15, 1100: 0.06}
    spots = [
        make_stub_spot(x, 400, saliency=3 * relative_saliency)
        for x, relative_saliency in relative_saliency_by_x.items()
    ]
    output = draw(make_stub_result(spots), make_grey_image(), legend=False).astype(int)
    contrasts = [output[400, x - 40 : x].max() - 100 for x in relative_saliency_by_x]
    assert contrasts[0] > contrasts[1] > 2 * contrasts[2] > contrasts[3] == 0
    assert not find_changed_pixels(output)[:, 950:].any()


@pytest.mark.parametrize("peak", [0.6, 30])
def test_clean_heat_map_colours_secondary_peak_but_not_background(peak):
    spots = [
        make_stub_spot(300, 400, radius=60, saliency=peak),
        make_stub_spot(900, 400, radius=60, saliency=0.3 * peak),
    ]
    result = make_stub_result(spots)
    image = make_grey_image(245)
    output = draw(result, image, "heat", clean=True)
    assert np.ptp(output[400, [300, 900]], axis=1).min() > 60
    assert not find_changed_pixels(output, 245)[np.r_[:280, 520:720]].any()
    half_opacity = draw(result, image, "heat", clean=True, opacity=0.35)
    assert 245 - half_opacity[400, 900] == pytest.approx((245 - output[400, 900]) / 2, abs=2)


def test_heat_map_is_transparent_for_negligible_saliency():
    result = make_stub_result([make_stub_spot(300, 400, radius=60, saliency=0.004)])
    assert not find_changed_pixels(draw(result, make_grey_image(), "heat", clean=True)).any()


@pytest.mark.parametrize(("frame_rate", "expected_call_count"), [(30, 10), (60, 5)])
def test_cached_outline_follows_spot_and_is_recomputed_at_30_hz(frame_rate, expected_call_count):
    labels = Labels()
    call_count = 0
    for index in range(10):
        spot = make_stub_spot(300 + 9 * index, 400, track_id=1)
        result = make_stub_result([spot], time=index / frame_rate)
        expected = result.outline(spot)
        result.outline = Mock(return_value=expected)
        assert labels.get_cached_outline(result, spot) == pytest.approx(expected)
        call_count += result.outline.call_count
    assert call_count == expected_call_count


def test_steady_false_draws_unsmoothed_spots():
    spots = [make_stub_spot(300, 400)]
    result = make_stub_result(spots, steady_spots=[make_stub_spot(900, 200)])
    expected = draw(make_stub_result(spots), make_grey_image())
    assert np.array_equal(draw(result, make_grey_image(), steady=False), expected)


def test_gauge_value_has_no_exponent():
    values = [0.00004, 0.256, 7.854, 99.99, 496.3, 999.7, 1172.4, 23456.0]
    expected = ["0.00", "0.26", "7.85", "100", "496", "1000", "1172", "23456"]
    assert [format_gauge_value(value) for value in values] == expected


def test_gauge_bar_lengths_are_proportional_to_weights():
    result = make_stub_result(weights=SimpleNamespace(cues=SHARES))
    output = draw(result, make_grey_image(), gauge=True, legend=False, mark_scale=1.7)
    lengths = np.array([find_cue_pixels(output, cue_name).sum(axis=1).max() for cue_name in SHARES])
    assert lengths / lengths.sum() == pytest.approx(list(SHARES.values()), abs=0.02)


@pytest.mark.parametrize("view", VIEWS)
def test_paint_on_bgra_matches_draw_and_stays_opaque(view, two_disc_image):
    result = Attention(ignore=[(0, 200, 100, 40)]).process(two_disc_image)
    regions = {"door": (150, 20, 90, 60)}
    pixels = cv2.cvtColor(two_disc_image, cv2.COLOR_BGR2BGRA)
    paint(pixels, result, view, regions=regions)
    expected = result.draw(two_disc_image, view=view, regions=regions)
    assert (pixels[..., 3] == 255).all()
    assert np.abs(pixels[..., :3].astype(int) - expected).max() <= 1


def test_region_names_in_any_script_are_distinguishable():
    def draw_region_names(*names):
        regions = {name: (100 + 300 * index, 100, 200, 100) for index, name in enumerate(names)}
        return draw(make_stub_result([]), make_grey_image(), regions=regions).tobytes()

    names = ["ворота", "здание", "είσοδο", "κτίριο", "??????", "region 1"]
    assert len({draw_region_names(name) for name in names}) == len(names)
    assert draw_region_names("cafe\u0301") == draw_region_names("caf\u00e9")
    assert draw_region_names("正門 5%", "裏門") == draw_region_names("region 1 5%", "region 2")


def test_font_has_glyph_for_every_supported_character():
    missing_glyph = render_text("門", 40)
    characters_drawn_as_missing = {
        character
        for character in SUPPORTED_CHARACTERS
        if np.array_equal(render_text(character, 40), missing_glyph)
    }
    assert characters_drawn_as_missing == {"?"}


def test_digits_have_equal_width():
    assert len({render_text(3 * digit, 40).shape for digit in "0123456789"}) == 1


def test_views_give_distinct_images(two_disc_image):
    result = Attention().process(two_disc_image)
    images = [two_disc_image] + [draw(result, two_disc_image, view) for view in VIEWS]
    assert len({image.tobytes() for image in images}) == len(VIEWS) + 1


def test_spotlight_dims_everything_but_spots():
    result = make_stub_result([make_stub_spot(300, 400), make_stub_spot(900, 400, saliency=0.1)])
    output = draw(result, make_grey_image(200), "spotlight")
    assert output[400, [300, 900]].min() >= 198
    assert output[100, 600].max() < 60


def test_scanpath_connects_consecutive_spots_and_darkens_visited_ones():
    spots = [make_stub_spot(300, 200), make_stub_spot(900, 200), make_stub_spot(900, 600)]
    output = draw(make_stub_result(spots), make_grey_image(), "scanpath")
    has_arrow = find_changed_pixels(output)[[200, 400, 400], [600, 900, 600]]
    is_darkened = output[[200, 200, 600], [300, 900, 900], 0] < 100
    assert has_arrow.tolist() == [True, True, False]
    assert is_darkened.tolist() == [True, True, False]


def test_only_ignored_area_is_hatched():
    ignored = np.zeros((72, 128), bool)
    ignored[10:20, 30:50] = True
    output = draw(make_stub_result(ignored=ignored), make_grey_image(), mirror=True, legend=False)
    assert cv2.boundingRect(find_changed_pixels(output).astype(np.uint8)) == (780, 100, 200, 100)


@pytest.mark.parametrize(
    "convert",
    [
        lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA),
        lambda bgr: bgr.astype(np.uint16) * 257,
        lambda bgr: bgr / 255,
        lambda bgr: (bgr / 255).astype(np.float32),
        np.asfortranarray,
        lambda bgr: np.repeat(bgr, 2, axis=1)[:, ::2],
        lambda bgr: np.broadcast_to(bgr, bgr.shape),
        Frame,
    ],
)
def test_draw_gives_same_output_for_any_array_format_and_keeps_input(convert, two_disc_image):
    result = Attention().process(two_disc_image)
    original = two_disc_image.copy()
    assert np.array_equal(result.draw(convert(two_disc_image)), result.draw(two_disc_image))
    assert np.array_equal(two_disc_image, original)


def test_grey_input_gets_coloured_markers(two_disc_image):
    result = Attention().process(two_disc_image)
    grey = cv2.cvtColor(two_disc_image, cv2.COLOR_BGR2GRAY)
    expected = result.draw(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR))
    assert np.array_equal(result.draw(grey), expected)
    assert np.array_equal(result.draw(grey[..., None]), expected)
    pillow_uint16 = PIL.Image.fromarray(grey.astype(np.uint16) * 257)
    assert np.array_equal(result.draw(pillow_uint16), expected[..., ::-1])


def test_rgb_input_gives_rgb_output(two_disc_image):
    result = Attention().process(two_disc_image)
    rgb = two_disc_image[..., ::-1]
    expected = result.draw(two_disc_image)[..., ::-1]
    assert np.array_equal(result.draw(PIL.Image.fromarray(rgb)), expected)
    assert np.array_equal(Attention(channel_order="rgb").process(rgb).draw(rgb), expected)


def test_random_spots_are_drawn_at_any_image_size():
    rng = np.random.default_rng(1)
    regions = {"門": (-9, 5, 1e6, 9)}
    for width, height in [(1, 1), (4000, 20), (20, 900), *rng.integers(2, 500, (12, 2)).tolist()]:
        size = width, height
        spots = []
        for track_id in range(rng.choice([0, 1, 6, 100])):
            x, y = rng.uniform(0, size)
            radius = rng.uniform(0.1, 900)
            spots.append(make_stub_spot(x, y, radius, track_id=track_id, persistent=track_id % 2))
        result = make_stub_result(spots, size, index=3)
        for track in result.tracks.values():
            track.trail = rng.uniform(-50, 600, (rng.integers(1, 9), 2))
        for view in VIEWS:
            image = make_grey_image(size=size)
            mark_scale = rng.choice([0.25, 1, 3])
            output = draw(result, image, view, mark_scale=mark_scale, gauge=True, regions=regions)
            assert output.shape == (height, width, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "glow"}, "no view 'glow'"),
        ({"mark_scale": float("nan")}, "mark scale"),
        ({"opacity": 70}, "opacity"),
        ({"size": (0, 10)}, "A size"),
        ({"size": (640.5, 480)}, "A size"),
    ],
)
def test_invalid_option_raises_error_that_names_it(options, message):
    with pytest.raises(FoveateError, match=message):
        draw(make_stub_result(), make_grey_image(), **options)


def test_invalid_array_raises_error():
    with pytest.raises(FoveateError, match="shape"):
        draw(make_stub_result(), np.zeros((4, 4, 7), np.uint8))
    with pytest.raises(FoveateError, match="writable"):
        paint(make_grey_image()[:, ::-1], make_stub_result())
    with pytest.raises(FoveateError, match="must be an array, not a list"):
        paint([[[0, 0, 0]]], make_stub_result())


def test_draw_map_of_saliency_equals_saliency_view(two_disc_image):
    result = Attention().process(two_disc_image)
    expected = draw(result, two_disc_image, "saliency", size=(640, 480), mirror=True)
    assert np.array_equal(draw_map(result, result.saliency, (640, 480), mirror=True), expected)
