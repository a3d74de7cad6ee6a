"""The MONAI architectures, built to a plan. A backbone gives `plan.features` channels for each voxel."""

from collections.abc import Callable
from dataclasses import dataclass

from monai.networks import nets
from torch import nn

from moseg.portable.plan import Plan


@dataclass(frozen=True)
class Architecture:
    build: Callable[[Plan, int], nn.Module]  # from the plan and the number of input channels
    own_head: Callable[[Plan], str] | None  # the name of its last 1 x 1 convolution, if it ends in one

    def backbone(self, plan: Plan, inputs: int) -> nn.Module:
        network = self.build(plan, inputs)
        if self.own_head:
            network.set_submodule(self.own_head(plan), nn.Identity())
        return network


# Batch norm keeps a voxel's result independent of its window.
ARCHITECTURES = {
    "dynunet": Architecture(
        lambda plan, inputs: nets.DynUNet(
            plan.dims, inputs, plan.features, plan.kernels, plan.strides, plan.strides[1:], plan.filters,
            norm_name="batch", act_name=("relu", {"inplace": True}),
        ),
        lambda plan: "output_block.conv.conv",
    ),
    "unet": Architecture(
        lambda plan, inputs: nets.UNet(
            plan.dims, inputs, plan.features, plan.filters, plan.strides[1:], num_res_units=2, norm="batch",  # type: ignore[arg-type]
        ),
        None,
    ),
    "segresnet": Architecture(
        lambda plan, inputs: nets.SegResNetDS(
            plan.dims, plan.filters[0], inputs, plan.features, blocks_down=(1,) * _even_levels(plan),
        ),
        lambda plan: f"up_layers.{_even_levels(plan) - 2}.head",
    ),
    "attentionunet": Architecture(
        lambda plan, inputs: nets.AttentionUnet(
            plan.dims, inputs, plan.features, plan.filters, plan.strides[1:],  # type: ignore[arg-type]
        ),
        lambda plan: "model.2.conv",
    ),
}  # fmt: skip


def _even_levels(plan: Plan) -> int:
    """How many levels a network that halves every axis can have."""
    return min(plan.multiple).bit_length()
