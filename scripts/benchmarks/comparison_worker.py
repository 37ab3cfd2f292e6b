"""Time one checkout of foveate on request, as a child process of `comparison`.

It runs under that checkout's interpreter, so it uses only Python 3.11 and the API of 2.0.0. Each
line of standard input is a JSON request:

- An object selects a workload: `frames_path` (a .npy file of BGR frames), `options` (of
  `Attention`), `draws` and `computes_boxes`.
- A number is the index of the next frame to process.

Each request is answered by one line: the CPU seconds that it took.
"""

import json
import sys
from time import process_time
from typing import Any

import cv2
import numpy as np

from foveate import Attention


class Workload:
    """A model, its frames, and what is computed for each frame. `request` describes them."""

    def __init__(self, request: dict[str, Any]) -> None:
        self._frames = np.load(request["frames_path"])
        self._attention = Attention(**request["options"])
        self._draws = request["draws"]
        self._computes_boxes = request["computes_boxes"]

    def process_frame(self, index: int) -> None:
        """Process the frame at `index`, and compute the requested outputs."""
        frame = self._frames[index]
        result = self._attention.process(frame)
        spots = result.spots
        if self._draws:
            result.draw(frame)
        if self._computes_boxes:
            for spot in spots:
                result.box(spot)


def main() -> None:
    """Answer requests until standard input closes."""
    cv2.setNumThreads(1)
    for line in sys.stdin:
        request = json.loads(line)
        start_time = process_time()
        if isinstance(request, dict):
            workload = Workload(request)
        else:
            workload.process_frame(request)
        print(process_time() - start_time, flush=True)


if __name__ == "__main__":
    main()
