"""MONAI networks with p outputs."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import core
from moseg.networks.backbones import ARCHITECTURES
from moseg.planning.plan import Plan
from moseg.settings import Settings

_FIRST_LOGIT = -3.0


def _untrained(build: Callable[[int], nn.Module], labels: int, p: int = 1) -> nn.Module:
    """A network whose p outputs start as one that says "background".

    Otherwise the trunk's first steps are spent on undoing p random guesses, and it does not recover in a short run.
    """
    single, wide = build(labels).state_dict(), build(p * labels)
    for name, tensor in wide.state_dict().items():
        repeats = [new // old for new, old in zip(tensor.shape, single[name].shape, strict=True)]
        tensor.copy_(single[name].repeat(repeats) / (p if repeats[:2] == [p, p] else 1))
    *_, output_bias = wide.parameters()
    nn.init.constant_(output_bias, _FIRST_LOGIT)
    return wide


class Network(nn.Module):
    """Images `(n, channels, ...)` to logits `(p, n, labels, ...)`. The background's logit is 0."""

    def __init__(self, plan: Plan, settings: Settings, p: int, observers: int) -> None:
        super().__init__()
        build, self.labels = ARCHITECTURES[settings.network], len(plan.labels)
        self.conditioned = settings.method == "cosmos"
        self.layout = torch.channels_last if plan.dims == 2 else torch.channels_last_3d
        self.preferences: Tensor
        self.order: Tensor
        self.register_buffer("preferences", member_preferences(p, observers))
        self.register_buffer("order", torch.arange(p))  # of the outputs, from the first observer's end
        if self.conditioned:
            trunks: list[nn.Module] = [
                core.Conditioned(_untrained(partial(build, plan, plan.inputs + observers), self.labels))
            ]
        else:
            copies, outputs = (p, 1) if settings.independent else (1, p)
            trunks = [_untrained(partial(build, plan, plan.inputs), self.labels, outputs) for _ in range(copies)]
        self.trunks = nn.ModuleList(trunks)
        self.to(memory_format=self.layout)  # type: ignore[call-overload]

    def forward(self, images: Tensor, preference: Tensor | None = None) -> Tensor:
        """Given `preference (n, observers)`, a conditioned network gives the one output for it."""
        if not torch.compiler.is_exporting():
            images = images.contiguous(memory_format=self.layout)
        if self.conditioned:
            parts = [self.trunks[0](images, one) for one in (self.preferences if preference is None else [preference])]
        else:
            parts = [trunk(images) for trunk in self.trunks]
        logits = torch.cat(parts, 1) if len(parts) > 1 else parts[0]
        return logits.unflatten(1, (-1, self.labels)).transpose(0, 1)

    def body_and_outputs(self) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
        """The parameters, with the kernel and bias of each trunk's last convolution apart."""
        own = [list(trunk.parameters()) for trunk in self.trunks]
        return [one for trunk in own for one in trunk[:-2]], [one for trunk in own for one in trunk[-2:]]

    def probabilities(self, images: Tensor) -> Tensor:
        """`(n, p, labels, ...)`, from the first observer's end to the last's."""
        logits = self(images).transpose(0, 1).index_select(1, self.order)
        if self.labels == 1:
            return logits.sigmoid()
        with_background = F.pad(logits, [0, 0] * (logits.ndim - 3) + [1, 0])
        return with_background.softmax(2)[:, :, 1:]


def member_preferences(p: int, observers: int) -> Tensor:
    """Evenly spread; with fewer outputs than observers, neighbouring observers share one."""
    if p >= observers:
        return core.even_preferences(p, observers)
    return F.adaptive_avg_pool1d(torch.eye(observers), p).T.contiguous()
