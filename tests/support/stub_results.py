"""Stubs of `Spot` and `Result` with known values, for tests of code that reads results."""

from types import SimpleNamespace

import numpy as np

from foveate import CUES, Settings, Spot

EQUAL_SHARES = {"intensity": 1 / 3, "chromaticity": 1 / 3, "orientation": 1 / 3}
GRID_ROW_COUNT = 72
GRID_COLUMN_COUNT = 128
FRAMES_PER_SECOND = 25
SQUARE_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def make_stub_spot(
    x,
    y,
    radius=20.0,
    saliency=1.0,
    shares=EQUAL_SHARES,
    track_id=None,
    persistent=False,
    feature_shares=None,
):
    """Return a Spot. By default, each cue's share is divided equally among its features."""
    if feature_shares is None:
        feature_shares = {}
        for cue_name, share in shares.items():
            feature_names = CUES[cue_name].get_feature_names(split=True)
            feature_shares |= dict.fromkeys(feature_names, share / len(feature_names))
    return Spot(x, y, radius, saliency, shares, feature_shares, track_id, persistent)


def make_stub_result(spots=(), size=(1280, 720), index=0, **overrides):
    """Return a stub Result for frame `index` of `size`, with a Gaussian at each of `spots`.

    A spot's outline is a square, and its trail is one point. `overrides` replace attributes.
    """
    width, height = size
    x, y = np.meshgrid(
        (np.arange(GRID_COLUMN_COUNT) + 0.5) * width / GRID_COLUMN_COUNT - 0.5,
        (np.arange(GRID_ROW_COUNT) + 0.5) * height / GRID_ROW_COUNT - 0.5,
    )
    saliency = np.zeros((GRID_ROW_COUNT, GRID_COLUMN_COUNT), np.float32)
    for spot in spots:
        distance = np.hypot(x - spot.x, y - spot.y) / spot.radius
        saliency += spot.saliency * np.exp(-(distance**2))
    settings = overrides.get("settings", Settings())
    attributes = {
        "spots": tuple(spots),
        "steady_spots": tuple(spots),
        "resumable_track_ids": frozenset(),
        "tracks": {
            spot.track_id: SimpleNamespace(trail=np.array([(spot.x, spot.y)])) for spot in spots
        },
        "saliency": saliency,
        "overall": float(saliency.max()),
        "size": size,
        "index": index,
        "time": index / FRAMES_PER_SECOND,
        "settings": settings,
        "cues": [CUES[cue_name] for cue_name in settings.cues],
        "weights": SimpleNamespace(cues=EQUAL_SHARES),
        "restarted": False,
        "ignored": None,
        "levels": None,
        "likeness": None,
        "channel_order": "bgr",
        "outline": lambda spot: SQUARE_CORNERS * spot.radius + (spot.x, spot.y),
    }
    result = SimpleNamespace(**attributes | overrides)
    result.get_trails = lambda track_ids: {
        track_id: np.array(result.tracks[track_id].trail, np.float32) for track_id in track_ids
    }
    return result
