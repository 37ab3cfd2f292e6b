"""`Attention.prepare`, in a new process, in which no kernel has been compiled yet."""

import subprocess
import sys
from pathlib import Path

import pytest

# Fails if a stream calls a kernel, or a signature of one, that `prepare` did not compile.
PROGRAM = """
import gc, numba
from foveate import Attention, open_source
from foveate.io.assets import get_asset_path
from scripts.trials.flashes import FlashScene

def list_compiled_signatures():
    return {{
        (kernel.__name__, str(signature))
        for kernel in gc.get_objects()
        if issubclass(type(kernel), numba.core.dispatcher.Dispatcher)
        for signature in kernel.signatures
    }}

attention = Attention({arguments})
attention.prepare()
expected = list_compiled_signatures()

with open_source(get_asset_path("demo.mp4")) as source:
    for frame in source.frames(0, 10):
        attention.process(frame)
attention.restart(new_source=True)
for image, _ in FlashScene.from_seed(21).generate_frames(contrast=0.2):
    attention.process(image)
image = frame.image
letterboxed = image.copy()
letterboxed[:40] = 0
letterboxed[-40:] = 0
white = image | 255
for image in (image, image // 2, white, image, image[::-1], letterboxed):
    attention.process(image)
actual = list_compiled_signatures()
assert expected and actual == expected, actual - expected
"""


@pytest.mark.parametrize(
    "arguments",
    [
        "'classic', adaptation='robust'",
        "'live', blur=0.01, centre_prior=True, ignore=(0, 0, 30, 30)",
        "'paper', adaptation='unsupervised'",
        "cues='intensity', rectification='absolute'",
    ],
)
def test_stream_compiles_no_kernel_after_prepare(arguments):
    command = [sys.executable, "-c", PROGRAM.format(arguments=arguments)]
    process = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert process.returncode == 0, process.stderr
