"""Train the teacher on fixations, then the student on the teacher's output and the fixations."""

import argparse
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from scripts.objects.batches import PackedDataset, apply_cutmix
from scripts.objects.export import DEFAULT_WEIGHTS_PATH, export_weights
from scripts.objects.losses import CentreBias, compute_distillation_loss, compute_fixation_loss
from scripts.objects.student import ADAPTER_RANK, StudentNetwork, download_backbone
from scripts.objects.teacher import TeacherNetwork
from scripts.objects.training_loop import compute_held_out_nss, resize_batch, run_training_loop

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# The extent of a view, as a fraction of its image.
LABELLED_ZOOM_RANGE = (0.65, 1.25)
DISTILLATION_ZOOM_RANGE = (0.45, 1.6)
# The fraction of each of `SAMPLE_CATEGORIES` among the images that only the teacher labels.
DISTILLATION_CATEGORY_FRACTIONS = (0.4, 0, 0.1, 0.5)
TEACHER_DECODER_LEARNING_RATE = 1e-3
CENTRE_BIAS_LEARNING_RATE = 1e-2


def parse_options() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pack", type=Path, help="the file that scripts.objects.pack wrote")
    parser.add_argument("-o", "--output", type=Path, default=DEFAULT_WEIGHTS_PATH)
    parser.add_argument(
        "--backbone", type=Path, help="the student's model.safetensors (default: download it)"
    )
    parser.add_argument(
        "--teacher", default="facebook/dinov2-small", help="a name on the hub, or a directory"
    )
    parser.add_argument("--teacher-steps", type=int, default=800)
    parser.add_argument(
        "--teacher-rate", type=float, default=2e-5, help="the learning rate of DINOv2"
    )
    parser.add_argument("--steps", type=int, default=7200, help="the student's training steps")
    parser.add_argument("--rate", type=float, default=6e-3, help="the student's learning rate")
    parser.add_argument("--batch", type=int, default=96, help="the student's batch size")
    parser.add_argument(
        "--size",
        type=int,
        nargs=2,
        default=(384, 256),
        metavar=("WIDTH", "HEIGHT"),
        help="the student's input size in pixels",
    )
    parser.add_argument(
        "--clip-share", type=float, default=0.2, help="the fraction of labelled images from clips"
    )
    parser.add_argument(
        "--fixation-weight",
        type=float,
        default=0.3,
        help="the weight of the fixation loss, relative to distillation",
    )
    return parser.parse_args()


def _run_network(network: nn.Module, bgr: Tensor) -> Tensor:
    """Run a forward pass, in mixed precision on a GPU."""
    with torch.autocast(DEVICE, torch.bfloat16, enabled=DEVICE == "cuda"):
        return network(bgr.contiguous(memory_format=torch.channels_last))


def _compute_labelled_probabilities(dataset: PackedDataset, clip_fraction: float) -> Tensor:
    """Return sampling probabilities over OSIE's images and the clips."""
    return dataset.compute_sampling_probabilities((1 - clip_fraction, 0, clip_fraction, 0))


def train_teacher(
    dataset: PackedDataset, options: argparse.Namespace
) -> tuple[TeacherNetwork, CentreBias]:
    """Train a teacher and a centre bias on `dataset` with `options`, and return them frozen."""
    teacher = TeacherNetwork(options.teacher).to(DEVICE).train()
    centre_bias = CentreBias().to(DEVICE)
    probabilities = _compute_labelled_probabilities(dataset, options.clip_share)

    def compute_loss() -> Tensor:
        batch = dataset.sample_batch(probabilities, options.batch // 3, LABELLED_ZOOM_RANGE)
        log_density = centre_bias(_run_network(teacher, batch.bgr), batch)
        return compute_fixation_loss(log_density, batch.points)

    decoder_parameters = [
        parameter for name, parameter in teacher.named_parameters() if "backbone" not in name
    ]
    parameter_groups = [
        {"params": list(teacher.backbone.parameters()), "lr": options.teacher_rate},
        {"params": decoder_parameters, "lr": TEACHER_DECODER_LEARNING_RATE},
        {"params": list(centre_bias.parameters()), "lr": CENTRE_BIAS_LEARNING_RATE},
    ]
    run_training_loop(compute_loss, parameter_groups, options.teacher_steps)
    return teacher.eval().requires_grad_(False), centre_bias.requires_grad_(False)


def train_student(
    dataset: PackedDataset,
    teacher: TeacherNetwork,
    centre_bias: CentreBias,
    options: argparse.Namespace,
) -> StudentNetwork:
    """Distil `teacher` into a new student on `dataset` with `options`, and return the student.

    A batch has three equal segments: labelled images, more strongly augmented images, and CutMix
    images. The first also gets the fixation loss, after `centre_bias` is added.
    """
    backbone_path = options.backbone or download_backbone()
    student = StudentNetwork(load_file(backbone_path), ADAPTER_RANK).to(DEVICE).train()
    labelled_probabilities = _compute_labelled_probabilities(dataset, options.clip_share)
    distillation_probabilities = dataset.compute_sampling_probabilities(
        DISTILLATION_CATEGORY_FRACTIONS
    )
    segment_size = options.batch // 3

    def compute_loss() -> Tensor:
        labelled = dataset.sample_batch(labelled_probabilities, segment_size, LABELLED_ZOOM_RANGE)
        unlabelled = dataset.sample_batch(
            distillation_probabilities, 2 * segment_size, DISTILLATION_ZOOM_RANGE
        )
        plain_bgr, cutmix_bgr = unlabelled.bgr.chunk(2)
        bgr = torch.cat([labelled.bgr, plain_bgr, apply_cutmix(cutmix_bgr)])
        student_output = _run_network(student, resize_batch(bgr, options.size))
        _, _, height, width = student_output.shape
        teacher_output = resize_batch(_run_network(teacher, bgr), (width, height))
        labelled_output = centre_bias(student_output[:segment_size], labelled)
        fixation_loss = compute_fixation_loss(labelled_output, labelled.points)
        distillation_loss = compute_distillation_loss(student_output, teacher_output)
        return distillation_loss + options.fixation_weight * fixation_loss

    parameter_groups = [{"params": list(student.parameters()), "lr": options.rate}]
    run_training_loop(compute_loss, parameter_groups, options.steps)
    return student.eval()


def main() -> None:
    """Train both networks, print their held-out scores, and export the student."""
    options = parse_options()
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    dataset = PackedDataset(options.pack, DEVICE)
    teacher, centre_bias = train_teacher(dataset, options)
    student = train_student(dataset, teacher, centre_bias, options)
    teacher_nss = compute_held_out_nss(dataset, teacher, centre_bias, resize=False)
    print("Teacher's held-out NSS:", teacher_nss)
    print("Student's held-out NSS:", compute_held_out_nss(dataset, student, centre_bias))
    export_weights(student, options.output)


if __name__ == "__main__":
    main()
