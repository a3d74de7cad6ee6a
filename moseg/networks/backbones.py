"""The MONAI architectures, built to a plan."""

from collections.abc import Callable

from monai.networks import nets
from torch import nn

from moseg.planning.plan import Plan

# Each ends in a convolution with a bias. Batch norm keeps a voxel's result independent of its window.
ARCHITECTURES: dict[str, Callable[[Plan, int, int], nn.Module]] = {
    "dynunet": lambda plan, inputs, outputs: nets.DynUNet(
        plan.dims, inputs, outputs, plan.kernels, plan.strides, plan.strides[1:], plan.filters,
        norm_name="batch", act_name=("relu", {"inplace": True}),
    ),
    "unet": lambda plan, inputs, outputs: nets.UNet(
        plan.dims, inputs, outputs, plan.filters, plan.strides[1:], num_res_units=2, norm="batch",  # type: ignore[arg-type]
    ),
    "segresnet": lambda plan, inputs, outputs: nets.SegResNetDS(
        plan.dims, plan.filters[0], inputs, outputs, blocks_down=(1,) * _even_levels(plan),
    ),
    "attentionunet": lambda plan, inputs, outputs: nets.AttentionUnet(
        plan.dims, inputs, outputs, plan.filters, plan.strides[1:],  # type: ignore[arg-type]
    ),
}  # fmt: skip


def _even_levels(plan: Plan) -> int:
    """How many levels a network that halves every axis can have."""
    return min(plan.multiple).bit_length()
