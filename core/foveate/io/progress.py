"""The type of the callbacks through which long operations report their progress."""

from collections.abc import Callable

#: Called with the completed amount and the total amount, in one unit such as bytes or frames.
type ProgressCallback = Callable[[int, int], None]
