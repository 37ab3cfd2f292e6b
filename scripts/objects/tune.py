"""Fine-tune a trained student on the fixations of all data sets. It needs no teacher or GPU."""

import argparse
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from scripts.objects.batches import PackedDataset
from scripts.objects.export import DEFAULT_WEIGHTS_PATH, export_weights, load_weights
from scripts.objects.losses import CentreBias, compute_fixation_loss
from scripts.objects.student import ADAPTER_RANK, StudentNetwork, download_backbone
from scripts.objects.training_loop import compute_held_out_nss, run_training_loop

# Augmentation as strong as that of `train` lowers NSS in so short a run.
ZOOM_RANGE = (0.9, 1.02)
AUGMENTATION_STRENGTH = 0.25


def parse_options() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pack", type=Path, help="the file that scripts.objects.pack wrote")
    parser.add_argument(
        "--start",
        type=Path,
        default=DEFAULT_WEIGHTS_PATH,
        help="a file that scripts.objects.train wrote",
    )
    parser.add_argument("-o", "--output", type=Path, default=DEFAULT_WEIGHTS_PATH)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--rate", type=float, default=1.5e-3, help="the learning rate")
    parser.add_argument("--batch", type=int, default=16, help="the batch size")
    parser.add_argument(
        "--shares",
        type=float,
        nargs=3,
        default=(0.3, 0.55, 0.15),
        help="the fractions of images from OSIE, MIT and the clips",
    )
    parser.add_argument(
        "--keep", type=float, default=0.7, help="the fraction of the change in weights to keep"
    )
    return parser.parse_args()


def tune_student(
    student: StudentNetwork,
    dataset: PackedDataset,
    centre_bias: CentreBias,
    options: argparse.Namespace,
) -> None:
    """Fine-tune `student` in place on `dataset`, with a fixed `centre_bias` and `options`."""
    probabilities = dataset.compute_sampling_probabilities((*options.shares, 0))

    def compute_loss() -> Tensor:
        total_loss = torch.zeros(())
        batch_indices = torch.multinomial(probabilities, options.batch)
        for indices, size in dataset.group_by_input_size(batch_indices):
            batch = dataset.make_augmented_batch(indices, ZOOM_RANGE, size, AUGMENTATION_STRENGTH)
            log_density = student(batch.bgr.contiguous(memory_format=torch.channels_last))
            log_density = centre_bias(log_density, batch)
            mean_loss = compute_fixation_loss(log_density, batch.points, nss_weight=1)
            total_loss = total_loss + len(indices) * mean_loss
        return total_loss / options.batch

    initial_weights = parameters_to_vector(student.parameters()).detach()
    parameter_groups = [{"params": list(student.parameters()), "lr": options.rate}]
    run_training_loop(compute_loss, parameter_groups, options.steps)
    # Interpolating with the initial weights preserves more of what distillation taught.
    tuned_weights = parameters_to_vector(student.parameters()).detach()
    vector_to_parameters(initial_weights.lerp(tuned_weights, options.keep), student.parameters())


def main() -> None:
    """Load the student, fine-tune it, print its held-out scores, and export it."""
    options = parse_options()
    dataset = PackedDataset(options.pack, "cpu")
    backbone = load_file(download_backbone())
    # In evaluation mode throughout: these batches are too small for batch statistics.
    student = StudentNetwork(backbone, ADAPTER_RANK).eval()
    load_weights(student, options.start)
    # One prior for all data sets, close to the one that the `gaze` profile applies to the map.
    centre_bias = CentreBias(sigma=0.48, floor=0.15).requires_grad_(False)
    torch.manual_seed(1)
    tune_student(student, dataset, centre_bias, options)
    print("Held-out NSS:", compute_held_out_nss(dataset, student, centre_bias))
    export_weights(student, options.output)


if __name__ == "__main__":
    main()
