"""The teacher network: DINOv2 with a small decoder, too slow for real time.

It is trained on fixations first, and then labels augmented images for the student.
"""

import torch
from torch import Tensor, nn
from transformers import Dinov2Model

from scripts.objects.student import make_imagenet_statistics, upsample_2x

TAPPED_LAYERS = (4, 8, 10, 12)  # The transformer layers that the decoder reads.
DECODER_CHANNELS = 128


class TeacherNetwork(nn.Module):
    """Predicts the log density of fixations, without a centre prior.

    `name_or_path` is a DINOv2 model's name on the Hugging Face Hub, or its directory.
    """

    def __init__(self, name_or_path: str) -> None:
        super().__init__()
        self.backbone = Dinov2Model.from_pretrained(
            name_or_path, dtype=torch.float32, drop_path_rate=0.1
        )
        self.backbone.embeddings.requires_grad_(False)
        self.register_buffer("statistics", make_imagenet_statistics())
        channel_count = self.backbone.config.hidden_size * len(TAPPED_LAYERS)
        self.layer_fusion = nn.Sequential(
            nn.BatchNorm2d(channel_count),
            nn.Dropout2d(0.1),
            nn.Conv2d(channel_count, DECODER_CHANNELS, 1),
            nn.GELU(),
        )
        self.spatial_conv = nn.Sequential(nn.Conv2d(DECODER_CHANNELS, 64, 3, padding=1), nn.GELU())
        self.out = nn.Sequential(nn.Conv2d(64, 32, 3, padding=1), nn.GELU(), nn.Conv2d(32, 1, 1))

    def forward(self, bgr: Tensor) -> Tensor:
        """Map `bgr`, (n, 3, height, width) in 0..1, to a log density with 2x2 cells per patch."""
        mean, std = self.statistics
        rgb = (bgr.flip(1) - mean) / std
        hidden_states = self.backbone(rgb, output_hidden_states=True).hidden_states
        # Token 0 is the class token.
        patch_tokens = torch.cat([hidden_states[index][:, 1:] for index in TAPPED_LAYERS], 2)
        row_count = bgr.shape[2] // self.backbone.config.patch_size
        features = self.layer_fusion(patch_tokens.transpose(1, 2).unflatten(2, (row_count, -1)))
        return self.out(upsample_2x(self.spatial_conv(features))).float()
