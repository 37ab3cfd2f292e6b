"""Losses of a predicted log density against fixations, or against the teacher's density.

A log density has the shape (n, 1, height, width), and need not be normalized. Fixation points are
(n, k, 2), as in `TrainingBatch`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from scripts.objects.batches import SAMPLE_CATEGORIES, TrainingBatch, compute_sampling_grid

_SPATIAL_AXES = (2, 3)


class CentreBias(nn.Module):
    """A learnable centre prior for each sample category, so that the networks need not learn it.

    The prior is floor + (1 - floor) * exp(-r² / 2), where r is the distance from the centre in
    sigmas. `sigma`, in half-widths of the image, and `floor`, its minimum, are the initial values.
    """

    def __init__(self, sigma: float = 0.55, floor: float = 0.12) -> None:
        super().__init__()
        self.log_sigma = nn.Parameter(torch.full((len(SAMPLE_CATEGORIES), 2), sigma).log())
        self.floor_logit = nn.Parameter(torch.full((len(SAMPLE_CATEGORIES),), floor).logit())

    def forward(self, log_density: Tensor, batch: TrainingBatch) -> Tensor:
        """Return `log_density` plus the log of the prior, as it appears in the views of `batch`."""
        _, _, height, width = log_density.shape
        image_coordinates = compute_sampling_grid(batch.view_to_image, (width, height))
        sigma = self.log_sigma[batch.category_indices, None, None].exp()
        squared_distance = (image_coordinates / sigma).square().sum(3)
        floor = self.floor_logit[batch.category_indices, None, None].sigmoid()
        prior = floor + (1 - floor) * (-squared_distance / 2).exp()
        return log_density + prior.log()[:, None]


def _normalize_log_density(log_density: Tensor) -> Tensor:
    return log_density - log_density.logsumexp(_SPATIAL_AXES, keepdim=True)


def _compute_z_scores(maps: Tensor) -> Tensor:
    mean = maps.mean(_SPATIAL_AXES, keepdim=True)
    return (maps - mean) / (maps.std(_SPATIAL_AXES, keepdim=True) + 1e-9)


def _compute_mean_at_points(maps: Tensor, points: Tensor) -> Tensor:
    """Return each map's mean value at its points, (n,); 0 for a map that has none."""
    is_valid = ~points[..., 0].isnan()
    samples = F.grid_sample(
        maps, points.nan_to_num()[:, None], padding_mode="border", align_corners=False
    )
    return (samples[:, 0, 0] * is_valid).sum(1) / is_valid.sum(1).clamp(min=1)


def compute_batch_nss(log_density: Tensor, points: Tensor) -> Tensor:
    """Return the normalized scanpath saliency of each `log_density` at its `points`: (n,)."""
    density = _normalize_log_density(log_density).exp()
    return _compute_mean_at_points(_compute_z_scores(density), points)


def compute_fixation_loss(log_density: Tensor, points: Tensor, nss_weight: float = 0.3) -> Tensor:
    """Return the mean of -(log-likelihood + `nss_weight` * NSS) of `points` under `log_density`."""
    log_likelihood = _compute_mean_at_points(_normalize_log_density(log_density), points)
    return -(log_likelihood + nss_weight * compute_batch_nss(log_density, points)).mean()


def compute_distillation_loss(log_density: Tensor, teacher_log_density: Tensor) -> Tensor:
    """Return the KL divergence of `log_density` from `teacher_log_density`, minus correlation.

    The divergence is sensitive to areas of low density, and the correlation to the peaks.
    """
    student = _normalize_log_density(log_density)
    teacher = _normalize_log_density(teacher_log_density)
    divergence = (teacher.exp() * (teacher - student)).sum((1, 2, 3)).mean()
    correlation = (_compute_z_scores(student.exp()) * _compute_z_scores(teacher.exp())).mean()
    return divergence - correlation
