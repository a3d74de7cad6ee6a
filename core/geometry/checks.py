"""Argument checks that never make the host wait for a GPU."""

from collections.abc import Sequence

import torch
from torch import Tensor

from core.geometry.columns import to_columns

Vector = Tensor | Sequence[float] | float


def require(holds: Tensor, message: str) -> None:
    """Stop with `message` unless `holds` is true everywhere.

    On a GPU and in compiled code the assertion is queued with the other work. Apple's GPUs have no such queue.
    """
    if torch.compiler.is_compiling() or holds.device.type not in ("cpu", "mps"):
        torch._assert_async(holds.all(), message)
    elif not holds.all():
        raise ValueError(message)


def widened(losses: Tensor) -> Tensor:
    """Finite floating-point losses in at least float32: half types cannot hold the gaps between members."""
    if not isinstance(losses, Tensor) or not losses.is_floating_point():
        found = losses.dtype if isinstance(losses, Tensor) else type(losses).__name__
        raise TypeError(f"expected losses as a floating-point tensor, got {found}")
    require(losses.detach().abs() < torch.inf, "expected finite losses, got NaN or infinity: the run has diverged")
    return losses.to(torch.promote_types(losses.dtype, torch.float32))


def checked_set(losses: Tensor) -> Tensor:
    """`(..., p, m)` losses, detached and widened."""
    points = widened(losses).detach()
    if points.ndim < 2 or 0 in points.shape[-2:]:
        raise ValueError(f"expected losses of shape (..., p members, m objectives), got {tuple(points.shape)}")
    return points


def per_objective(name: str, values: Vector, like: Tensor, shape: Sequence[int]) -> Tensor:
    """`values` on the device and in the type of `like`, expanded to `shape`. A lone number serves every objective."""
    given = values if isinstance(values, Tensor) else torch.tensor(values, dtype=like.dtype, device="cpu")
    found = tuple(given.shape)
    fits = len(found) <= len(shape) and all(a == 1 or a == b for a, b in zip(found[::-1], shape[::-1], strict=False))
    if not fits or (found and found[-1] != shape[-1]):
        raise ValueError(
            f"expected {name} with {shape[-1]} values, one per objective, in a shape that broadcasts to "
            f"{tuple(shape)}; got shape {found}"
        )
    require(given.detach().abs() < torch.inf, f"expected a finite {name}, got NaN or infinity")
    # Plain numbers are filled in on the device: a CUDA graph cannot replay a copy from a passing tensor of the host.
    if isinstance(values, int | float):
        return like.new_full((), values).expand(*shape)
    if isinstance(values, list | tuple) and given.ndim == 1:
        return torch.stack([like.new_full((), value) for value in values]).expand(*shape)
    given = given.cpu() if like.is_cpu else given  # before any change of type: Apple's GPUs have no float64
    return given.to(like.dtype).to(like.device, non_blocking=can_skip_waiting(like.device)).expand(*shape)


def can_skip_waiting(target: torch.device) -> bool:
    """For a copy. A download would be read before it has arrived, and Apple's uploads may read freed memory."""
    return target.type not in ("cpu", "mps")


def checked_columns(losses: Tensor, reference: Vector) -> tuple[Tensor, Tensor]:
    """The losses as `(m, p, n)` and the reference as `(m, 1, n)`, both constants."""
    points = checked_set(losses)
    corner = per_objective("reference", reference, points, (*points.shape[:-2], points.shape[-1]))
    return to_columns(points), to_columns(corner.detach().unsqueeze(-2))
