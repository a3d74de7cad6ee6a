"""A MONAI backbone, and a head with p outputs."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import core
from core.app.device import is_cpu_or_cuda
from moseg.networks.backbones import ARCHITECTURES
from moseg.networks.head import Head
from moseg.portable.plan import Plan
from moseg.settings import Settings


class Network(nn.Module):
    """Images `(n, channels, ...)` to logits `(p, n, labels, ...)`. The background's logit is 0."""

    def __init__(self, plan: Plan, settings: Settings, p: int, observers: int) -> None:
        super().__init__()
        self.plan = plan
        self.architecture = ARCHITECTURES[settings.network]
        self.labels = len(plan.labels)
        self.conditioned = settings.method == "cosmos"
        self.layout = torch.contiguous_format
        self.preferences: Tensor
        self.order: Tensor
        self.register_buffer("preferences", member_preferences(p, observers))
        self.register_buffer("order", torch.arange(p))  # of the outputs, from the first observer's end
        if self.conditioned:
            trunks: list[nn.Module] = [core.Conditioned(self.architecture.backbone(plan, plan.inputs + observers))]
        else:
            trunks = [self.architecture.backbone(plan, plan.inputs) for _ in range(settings.networks(p))]
        self.trunks = nn.ModuleList(trunks)
        outputs = settings.outputs_of_a_head(p)
        self.heads = nn.ModuleList(Head(plan.dims, plan.features, self.labels, outputs) for _ in trunks)

    def placed(self, device: torch.device) -> "Network":
        """On the device, in the memory layout that is fastest there."""
        if is_cpu_or_cuda(device):
            self.layout = torch.channels_last if self.plan.dims == 2 else torch.channels_last_3d
        return self.to(device, memory_format=self.layout)  # type: ignore[call-overload]

    def forward(self, images: Tensor, preference: Tensor | None = None) -> Tensor:
        """Given `preference (n, observers)`, a conditioned network gives the one output for it."""
        if not torch.compiler.is_exporting():
            images = images.contiguous(memory_format=self.layout)
        if self.conditioned:
            preferences = self.preferences if preference is None else [preference]
            parts = [self.heads[0](self.trunks[0](images, one)) for one in preferences]
        else:
            parts = [head(trunk(images)) for trunk, head in zip(self.trunks, self.heads, strict=True)]
        logits = torch.cat(parts, 1) if len(parts) > 1 else parts[0]
        return logits.unflatten(1, (-1, self.labels)).transpose(0, 1)

    def probabilities(self, images: Tensor) -> Tensor:
        """`(n, p, labels, ...)`, from the first observer's end to the last's."""
        logits = self(images).transpose(0, 1).index_select(1, self.order)
        if self.labels == 1:
            return logits.sigmoid()
        with_background = torch.cat([torch.zeros_like(logits[:, :, :1]), logits], 2)  # Apple's F.pad corrupts 5 axes
        return with_background.softmax(2)[:, :, 1:]

    @property
    def mixtures(self) -> Tensor:
        """`(p, observers)`: how much of each observer's way each mask is."""
        return self.preferences[self.order]

    def parameters_of(self, part: str) -> list[nn.Parameter]:
        """Those of every head's `common` or `deviations`."""
        return [parameter for head in self.heads for parameter in head.get_submodule(part).parameters()]


def member_preferences(p: int, observers: int) -> Tensor:
    """Evenly spread; with fewer outputs than observers, neighbouring observers share one."""
    if p >= observers:
        return core.even_preferences(p, observers)
    return F.adaptive_avg_pool1d(torch.eye(observers), p).T.contiguous()
