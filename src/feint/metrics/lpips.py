"""LPIPS (Zhang et al., 2018), version 0.1 on VGG-16."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from feint.core.errors import FeintError, require_package

VGG = "timm/vgg16.tv_in1k"  # torchvision's weights, under its names
HEADS = Path(__file__).with_name("lpips-heads.safetensors")
STAGES = (0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Lpips(nn.Module):
    def __init__(self, stages: Sequence[nn.Module], heads: Sequence[Tensor]) -> None:
        super().__init__()
        self.stages, self.heads = nn.ModuleList(stages), nn.ParameterList(heads)
        self.requires_grad_(False)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        """Grey or RGB frames in [0, 1]."""
        mean, deviation = (a.new_tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_DEVIATION))
        x, total = (torch.cat([a, b]) - mean) / deviation, a.new_zeros(len(a))
        for index, (stage, head) in enumerate(zip(self.stages, self.heads, strict=True)):
            x = stage(functional.max_pool2d(x, 2) if index else x)
            first, second = functional.normalize(x, eps=1e-10).chunk(2)
            total += (first - second).square().mean((2, 3)) @ head
        return total


def load_lpips(device: torch.device) -> Lpips:
    require_package("huggingface_hub", "LPIPS")
    from huggingface_hub import hf_hub_download

    try:
        weights = safetensors.torch.load_file(hf_hub_download(VGG, "model.safetensors"))
    except OSError as error:
        raise FeintError(f"Cannot download {VGG} (550 MB) from Hugging Face for LPIPS: {error}") from error
    heads = safetensors.torch.load_file(HEADS)
    stages = [_stage(weights, layers) for layers in STAGES]
    return Lpips(stages, [heads[name] for name in sorted(heads)]).to(device)


def _stage(weights: Mapping[str, Tensor], layers: Sequence[int]) -> nn.Module:
    stage = nn.Sequential()
    for layer in layers:
        state = {name: weights[f"features.{layer}.{name}"] for name in ("weight", "bias")}
        convolution = nn.Conv2d(state["weight"].shape[1], len(state["bias"]), 3, padding=1, device="meta")
        convolution.load_state_dict(state, assign=True)
        stage.extend(nn.Sequential(convolution, nn.ReLU(inplace=True)))
    return stage
