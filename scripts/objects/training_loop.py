"""The optimization loop and the held-out evaluation, which `train` and `tune` share."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scripts.objects.batches import SAMPLE_CATEGORIES, PackedDataset
from scripts.objects.losses import CentreBias, compute_batch_nss

WEIGHT_DECAY = 0.01
WARM_UP_FRACTION = 0.05  # of the steps
MAX_GRADIENT_NORM = 1.0
PROGRESS_REPORT_COUNT = 4
EVALUATION_BATCH_SIZE = 16


def resize_batch(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Resize `images`, (n, channels, height, width), to `size`, which is (width, height)."""
    width, height = size
    return F.interpolate(images, (height, width), mode="bilinear", antialias=True)


def run_training_loop(
    compute_loss: Callable[[], Tensor], parameter_groups: list[dict[str, Any]], step_count: int
) -> None:
    """Minimize `compute_loss`, which draws its own batch, with AdamW for `step_count` steps.

    The learning rate of each of `parameter_groups` warms up, and decays linearly to 0.
    """

    def compute_rate_factor(step: int) -> float:
        warm_up = min((step + 1) / (WARM_UP_FRACTION * step_count + 1), 1)
        return warm_up * (1 - step / step_count)

    optimizer = torch.optim.AdamW(parameter_groups, weight_decay=WEIGHT_DECAY, fused=True)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, compute_rate_factor)
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    report_interval = max(step_count // PROGRESS_REPORT_COUNT, 1)
    start_time = time.monotonic()
    for step in range(1, step_count + 1):
        loss = compute_loss()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
        optimizer.step()
        scheduler.step()
        if step % report_interval == 0:
            elapsed_seconds = time.monotonic() - start_time
            print(f"step {step}: loss {loss:.3f}, {elapsed_seconds:.0f} s", flush=True)


@torch.no_grad()
def compute_held_out_nss(
    dataset: PackedDataset, network: nn.Module, centre_bias: CentreBias, *, resize: bool = True
) -> dict[str, float]:
    """Return the NSS of `network` with `centre_bias` on the held-out images of `dataset`.

    There is one score for each labelled category, in which every stimulus has equal weight. With
    `resize`, images are scaled as foveate scales them for the network.
    """
    image_scores = torch.zeros_like(dataset.category_indices, dtype=torch.float32)
    held_out_indices = dataset.held_out_mask.nonzero()[:, 0]
    for same_size_indices, size in dataset.group_by_input_size(held_out_indices):
        for indices in same_size_indices.split(EVALUATION_BATCH_SIZE):
            batch = dataset.make_unaugmented_batch(indices)
            log_density = network(resize_batch(batch.bgr, size) if resize else batch.bgr)
            image_scores[indices] = compute_batch_nss(centre_bias(log_density, batch), batch.points)

    scores = image_scores.cpu().numpy()
    category_scores = {}
    for category_index, category in enumerate(SAMPLE_CATEGORIES):
        if category == "unlabelled":
            continue
        mask = (dataset.held_out_mask & (dataset.category_indices == category_index)).cpu().numpy()
        stimulus_scores = [
            scores[mask & (dataset.stimulus_names == name)].mean()
            for name in set(dataset.stimulus_names[mask])
        ]
        category_scores[category] = round(float(np.mean(stimulus_scores)), 3)
    return category_scores
