"""The final blur and the centre prior."""

import cv2
import numpy as np

from foveate import Attention
from tests.support.synthetic_images import make_ellipse_image


def compute_saliency(**settings):
    return Attention(**settings).look(make_ellipse_image()).saliency


def test_blur_sigma_is_fraction_of_map_width():
    unblurred = compute_saliency(blur=0)
    expected = cv2.GaussianBlur(unblurred, (0, 0), 0.03 * 96, borderType=cv2.BORDER_REFLECT)
    np.testing.assert_allclose(compute_saliency(blur=0.03), expected, atol=1e-4 * expected.max())


def test_centre_prior_has_configured_sigmas_and_floor():
    saliency = compute_saliency(centre_prior=True, centre_spread=(0.4, 0.1), centre_floor=0.2)
    rows, columns = np.indices((54, 96))
    x = (columns + 0.5) / 96 - 0.5
    y = (rows + 0.5) / 54 - 0.5
    expected_prior = 0.2 + 0.8 * np.exp(-0.5 * ((x / 0.4) ** 2 + (y / 0.1) ** 2))
    np.testing.assert_allclose(saliency, compute_saliency() * expected_prior, atol=1e-5)
