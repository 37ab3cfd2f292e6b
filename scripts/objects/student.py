"""The network that foveate runs: a frozen MobileNetV3-Small, low-rank adapters, and a decoder.

foveate runs it without torch, so a change here needs the same change in
foveate/model/cues/objects/architecture.py. The names of the decoder's submodules and of the
adapters' parameters are the keys of objects.safetensors.
"""

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torch.nn import functional as F

type TensorsByName = dict[str, Tensor]

# The file that foveate downloads. They are repeated here, because training runs without foveate.
_BACKBONE_REPOSITORY = "timm/mobilenetv3_small_100.lamb_in1k"
_BACKBONE_REVISION = "76b303ec28c466e9df37f4745dfb7aef20ab87ae"
ADAPTER_RANK = 8
BLOCKS_PER_STAGE = (1, 2, 3, 2, 3)
DOWNSAMPLING_STAGES = (0, 1, 2, 4)  # Their first block has a stride of 2.
TAPPED_STAGES = (1, 3, 4)  # The decoder's inputs, at 1/8, 1/16 and 1/32 of the image's size.
BATCH_NORM_EPSILON = 1e-5


def make_imagenet_statistics() -> Tensor:
    """Return ImageNet's mean and standard deviation of RGB in 0..1, shape (2, 1, 3, 1, 1)."""
    return torch.tensor([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)]).view(2, 1, 3, 1, 1)


def download_backbone() -> str:
    """Return the path of the pretrained backbone's file, after downloading it if necessary."""
    return hf_hub_download(_BACKBONE_REPOSITORY, "model.safetensors", revision=_BACKBONE_REVISION)


class AdaptedConv(nn.Module):
    """A frozen convolution and batch norm, plus a learned low-rank update and bias shift.

    Args:
        tensors: The pretrained backbone.
        conv_name: The convolution's key prefix in `tensors`.
        norm_name: That of its batch norm, or None if it has none.
        rank: The maximum rank of the update, which is `left @ right`.
        stride: The convolution's stride.
    """

    def __init__(
        self,
        tensors: TensorsByName,
        conv_name: str,
        norm_name: str | None,
        rank: int,
        stride: int = 1,
    ) -> None:
        super().__init__()
        self.conv_name = conv_name
        self.has_batch_norm = norm_name is not None
        self.stride = stride
        self.register_buffer("weight", tensors[f"{conv_name}.weight"])
        self.register_buffer("bias", tensors[f"{norm_name or conv_name}.bias"])
        if self.has_batch_norm:
            self.register_buffer("gamma", tensors[f"{norm_name}.weight"])
            self.register_buffer("mean", tensors[f"{norm_name}.running_mean"])
            self.register_buffer("variance", tensors[f"{norm_name}.running_var"])

        weight, _ = self.fold_batch_norm()
        out_channels, channels_per_group, self.kernel_size, _ = weight.shape
        self.is_depthwise = channels_per_group == 1
        fan_in = weight[0].numel()
        rank = min(rank, out_channels // 2, fan_in // 2)
        # Rows differ in scale by orders of magnitude, so the update is relative to each row's RMS.
        self.register_buffer("row_rms", weight.flatten(1).square().mean(1, keepdim=True).sqrt())
        self.left = nn.Parameter(torch.zeros(out_channels, rank))
        self.right = nn.Parameter(torch.randn(rank, fan_in) / max(rank, 1) ** 0.5)
        self.shift = nn.Parameter(torch.zeros(out_channels))

    def fold_batch_norm(self) -> tuple[Tensor, Tensor]:
        """Return the pretrained weight and bias, with the batch norm folded in."""
        if not self.has_batch_norm:
            return self.weight, self.bias
        gain = self.gamma / torch.sqrt(self.variance + BATCH_NORM_EPSILON)
        return self.weight * gain.view(-1, 1, 1, 1), self.bias - self.mean * gain

    def compute_adapted_weights(self) -> tuple[Tensor, Tensor]:
        """Return the weight and bias with the learned update applied."""
        weight, bias = self.fold_batch_norm()
        update = (self.left @ self.right) * self.row_rms
        return weight + update.view(weight.shape), bias + self.shift

    def forward(self, x: Tensor) -> Tensor:
        """Convolve `x`, (n, channels, height, width), with zero padding."""
        weight, bias = self.compute_adapted_weights()
        groups = x.shape[1] if self.is_depthwise else 1
        return F.conv2d(x, weight, bias, self.stride, self.kernel_size // 2, groups=groups)


class Stem(AdaptedConv):
    """The first convolution of the backbone `tensors`, with an adapter of `rank`.

    It takes BGR in 0..1. Folding the channel flip and the normalization into its weights saves
    three passes over the input.
    """

    def __init__(self, tensors: TensorsByName, rank: int) -> None:
        super().__init__(tensors, "conv_stem", "bn1", rank, stride=2)
        self.register_buffer("statistics", make_imagenet_statistics())

    def compute_adapted_weights(self) -> tuple[Tensor, Tensor]:
        """Return the adapted weight and bias for unnormalized BGR input."""
        weight, bias = super().compute_adapted_weights()
        mean, std = self.statistics
        weight = weight / std
        return weight.flip(1), bias - (weight * mean).sum((1, 2, 3))


class InvertedResidual(nn.Module):
    """Block `index` of `stage` of the backbone `tensors`, with adapters of `rank`.

    `expansion` includes the depthwise convolution. Only some blocks have `squeeze_excite`.
    """

    def __init__(self, tensors: TensorsByName, stage: int, index: int, rank: int) -> None:
        super().__init__()
        prefix = f"blocks.{stage}.{index}"
        stride = 2 if index == 0 and stage in DOWNSAMPLING_STAGES else 1

        def make_conv(conv_name: str, norm_name: str | None, stride: int = 1) -> AdaptedConv:
            norm_key = f"{prefix}.{norm_name}" if norm_name else None
            return AdaptedConv(tensors, f"{prefix}.{conv_name}", norm_key, rank, stride)

        activation = nn.ReLU if stage < 2 else nn.Hardswish
        if stage == 0:
            self.expansion = nn.Sequential(make_conv("conv_dw", "bn1", stride), activation())
            self.projection = make_conv("conv_pw", "bn2")
        else:
            self.expansion = nn.Sequential(
                make_conv("conv_pw", "bn1"),
                activation(),
                make_conv("conv_dw", "bn2", stride),
                activation(),
            )
            self.projection = make_conv("conv_pwl", "bn3")
        self.squeeze_excite: nn.Module | None = None
        if f"{prefix}.se.conv_reduce.weight" in tensors:
            self.squeeze_excite = nn.Sequential(
                nn.AdaptiveAvgPool2d(1),
                make_conv("se.conv_reduce", None),
                nn.ReLU(),
                make_conv("se.conv_expand", None),
                nn.Hardsigmoid(),
            )
        self.has_skip_connection = index > 0

    def forward(self, x: Tensor) -> Tensor:
        """Apply the block to `x`, (n, channels, height, width)."""
        expanded = self.expansion(x)
        if self.squeeze_excite is not None:
            expanded = expanded * self.squeeze_excite(expanded)
        projected = self.projection(expanded)
        return x + projected if self.has_skip_connection else projected


def _make_separable_conv(in_channels: int, out_channels: int, kernel_size: int) -> nn.Sequential:
    padding = kernel_size // 2
    return nn.Sequential(
        nn.Conv2d(
            in_channels, in_channels, kernel_size, padding=padding, groups=in_channels, bias=False
        ),
        nn.Conv2d(in_channels, out_channels, 1, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(),
    )


def _make_pointwise_conv(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, 1, bias=False), nn.BatchNorm2d(out_channels)
    )


def upsample_2x(x: Tensor) -> Tensor:
    """Double the height and width of `x`, (n, channels, height, width), bilinearly."""
    return F.interpolate(x, scale_factor=2.0, mode="bilinear")


class StudentNetwork(nn.Module):
    """Predicts the log density of fixations, without a centre prior.

    `tensors` is the pretrained backbone, and `rank` the maximum rank of its adapters.
    """

    def __init__(self, tensors: TensorsByName, rank: int) -> None:
        super().__init__()
        self.stem = Stem(tensors, rank)
        self.stages = nn.ModuleList()
        for stage, block_count in enumerate(BLOCKS_PER_STAGE):
            blocks = [InvertedResidual(tensors, stage, index, rank) for index in range(block_count)]
            self.stages.append(nn.Sequential(*blocks))
        self.tap_fine = _make_pointwise_conv(24, 32)
        self.tap_middle = _make_pointwise_conv(48, 64)
        self.tap_coarse = nn.Sequential(_make_pointwise_conv(96, 128), nn.ReLU())
        # Global context: the rest of the image determines how much one face or sign matters.
        self.context = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(128, 128, 1))
        self.coarse = _make_separable_conv(128, 64, 5)
        self.middle = nn.Sequential(
            nn.ReLU(), _make_separable_conv(64, 64, 5), _make_separable_conv(64, 32, 3)
        )
        self.fine = nn.Sequential(
            nn.ReLU(), _make_separable_conv(32, 32, 3), _make_separable_conv(32, 16, 3)
        )
        self.out = nn.Conv2d(16, 1, 1)

    def forward(self, bgr: Tensor) -> Tensor:
        """Map `bgr`, (n, 3, height, width) in 0..1, to (n, 1, height / 4, width / 4)."""
        return self._decode_features(self._encode_image(bgr))

    def _encode_image(self, bgr: Tensor) -> list[Tensor]:
        """Return the output of each stage of the backbone."""
        x = F.hardswish(self.stem(bgr))
        stage_outputs = []
        for stage in self.stages:
            x = stage(x)
            stage_outputs.append(x)
        return stage_outputs

    def _decode_features(self, stage_outputs: list[Tensor]) -> Tensor:
        fine, middle, coarse = (stage_outputs[stage] for stage in TAPPED_STAGES)
        x = self.tap_coarse(coarse)
        x = self.coarse(F.relu(x + self.context(x)))
        x = self.middle(upsample_2x(x) + self.tap_middle(middle))
        x = self.fine(upsample_2x(x) + self.tap_fine(fine))
        return upsample_2x(self.out(x).float())

    def get_trained_tensors(self) -> TensorsByName:
        """Return the decoder's and the adapters' tensors, which share memory with the network.

        An adapter's keys start with the name of its convolution in the pretrained file.
        """
        tensors = {
            name: tensor
            for name, tensor in self.state_dict().items()
            if tensor.is_floating_point() and not name.startswith(("stem.", "stages."))
        }
        for module in self.modules():
            if isinstance(module, AdaptedConv):
                for name, parameter in module.named_parameters():
                    tensors[f"{module.conv_name}.{name}"] = parameter.data
        return tensors
