"""Save and load the student's trained tensors. The file holds none of the pretrained backbone's."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save

from scripts.objects.student import StudentNetwork

DEFAULT_WEIGHTS_PATH = Path("assets/foveate_assets/objects.safetensors")
MIN_FLOAT16_ELEMENT_COUNT = 256  # Smaller tensors are stored at full precision.


def load_weights(student: StudentNetwork, path: Path) -> None:
    """Copy into `student` the tensors that `export_weights` wrote to `path`."""
    stored_tensors = load_file(path)
    for name, tensor in student.get_trained_tensors().items():
        tensor.copy_(stored_tensors[name])


def _convert_for_storage(tensor: torch.Tensor) -> torch.Tensor:
    """Return a contiguous copy of `tensor`, in float16 if it is large."""
    if tensor.is_floating_point() and tensor.numel() >= MIN_FLOAT16_ELEMENT_COUNT:
        return tensor.half().contiguous()
    return tensor.clone().contiguous()


@torch.no_grad()
def export_weights(student: StudentNetwork, path: Path) -> None:
    """Write the trained tensors of `student` to `path`, with a probe.

    The probe is an input image and torch's output for it, against which the tests check foveate's
    implementation. So `student` is moved to the CPU, and rounded to the stored precision.
    """
    student.cpu().eval()
    stored_tensors = {}
    for name, tensor in student.get_trained_tensors().items():
        stored_tensors[name] = _convert_for_storage(tensor)
        tensor.copy_(stored_tensors[name])
    generator = torch.Generator().manual_seed(0)
    blocks = torch.randint(256, (3, 16, 24), generator=generator, dtype=torch.uint8)
    probe_image = blocks.repeat_interleave(4, 1).repeat_interleave(4, 2)
    stored_tensors["probe.bgr"] = probe_image
    stored_tensors["probe.log_density"] = student(probe_image[None] / 255)[0]
    path.write_bytes(save(stored_tensors))
