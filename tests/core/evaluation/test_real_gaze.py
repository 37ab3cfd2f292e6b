"""The scores that the docs state, on public eye-tracking data."""

import pytest

from foveate import Attention
from foveate.evaluation import Centre, Model, evaluate, read_dataset


@pytest.mark.parametrize(
    ("name", "min_nss", "expected_centre_nss"),
    [("osie-test", 3.35, 0.84), ("hevc-test", 3.1, 1.245)],
)
@pytest.mark.usefixtures("objects_network")
def test_gaze_profile_reaches_documented_nss(shared_data, name, min_nss, expected_centre_nss):
    predictors = {"gaze": Model(Attention("gaze")), "centre": Centre()}
    scores = evaluate(read_dataset(shared_data / "gaze" / name), predictors)
    assert scores.mean("gaze", "nss").value >= min_nss
    # The other models' scores come from another program, which gave 0.84 and 1.25 for the same
    # baseline. It skipped the fixations that fall between two scored frames.
    assert scores.mean("centre", "nss").value == pytest.approx(expected_centre_nss, abs=0.005)


def test_classic_profile_reaches_documented_nss(shared_data):
    dataset = read_dataset(shared_data / "gaze" / "osie-test")
    scores = evaluate(dataset, {"classic": Model(Attention(), blur=4)})
    assert scores.mean("classic", "nss").value >= 1.45
