"""The colours that the layers share."""

#: Blue, green and red, each from 0 to 255.
type BgrColour = tuple[int, int, int]

WHITE: BgrColour = (255, 255, 255)
NEAR_BLACK: BgrColour = (26, 21, 18)
LIGHT_GREY: BgrColour = (214, 206, 200)
# The colour of tracks and regions. No cue has it.
ACCENT_COLOUR: BgrColour = (200, 240, 110)
