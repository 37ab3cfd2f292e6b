"""Synthetic designs in two versions: a web page with a button, and an advert with a logo."""

import cv2
import numpy as np

from tests.support.synthetic_video import make_scene_image

# (x, y, width, height) in pixels.
BUTTON_BOX = (60, 330, 180, 56)
LOGO_BOX = (250, 16, 52, 52)
LOGO_START_SECONDS = 1.2


def make_page_image(*, bold):
    """Return a 720 x 480 BGR page, whose button is orange if `bold` and grey otherwise."""
    image = np.full((480, 720, 3), 250, np.uint8)
    image[:56] = (70, 50, 40)
    image[110:390, 400:680] = make_scene_image(20, (280, 280), seed=3)
    cv2.putText(image, "Fresh every day", (58, 150), cv2.FONT_HERSHEY_DUPLEX, 1.1, (40, 40, 40), 2)
    for top in range(190, 300, 24):
        image[top : top + 8, 60:340] = 200
    x, y, width, height = BUTTON_BOX
    image[y : y + height, x : x + width] = (30, 90, 240) if bold else 228
    text_colour = (255, 255, 255) if bold else (130, 130, 130)
    text_origin = x + 24, y + 36
    cv2.putText(image, "Order now", text_origin, cv2.FONT_HERSHEY_DUPLEX, 0.8, text_colour, 1)
    return image


def make_advert_images(*, bold):
    """Return 2 s at 25 frames per second, with a cut at 0.8 s. The logo is red if `bold`."""
    images = [
        make_scene_image(index, (320, 180), seed=1 if index < 20 else 2) for index in range(50)
    ]
    x, y, width, _ = LOGO_BOX
    half_width = width // 2
    for image in images[round(25 * LOGO_START_SECONDS) :]:
        colour = (0, 0, 255) if bold else (125, 125, 125)
        cv2.circle(image, (x + half_width, y + half_width), half_width - 6, colour, -1, cv2.LINE_AA)
    return images
