"""Anti-aliased primitives, independent of results: the canvas, sprites, pie charts and text."""
