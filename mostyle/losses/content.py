"""How far an image is from the photo."""

from torch import Tensor

from mostyle.losses.pull import Pull

_LEAST_ENERGY = 0.1  # a blank photo must not make every mark count without bound


def energy(rows: Tensor, emphasis: Tensor, opacity: Tensor) -> Tensor:
    """The mean square of the photo's opaque rows: the unit of the squared error."""
    squares = (rows.square() @ emphasis).float()
    return ((squares * opacity[..., 0]).sum() / opacity.sum()).clamp(min=_LEAST_ENERGY)


class Content:
    """The squared error to the photo's rows.

    Args:
        rows: the photo's, `(1, cells, length)`.
        emphasis: a weight for each number of a row.
        importance: `(1, cells, 1)`, a weight for each cell.
    """

    def __init__(self, rows: Tensor, emphasis: Tensor, importance: Tensor) -> None:
        self.rows = rows
        self.emphasis = emphasis
        self.importance = importance

    def errors(self, rows: Tensor) -> Tensor:
        """`(n,)`."""
        return ((rows - self.rows).square_() @ self.emphasis * self.importance[..., 0]).mean(1)

    def pull(self, slopes: Tensor) -> Pull:
        """Has the gradient of the errors times `slopes`: `(n, 1, 1)` for whole images, or `(n, cells, 1)`."""
        stiffness = 2 * slopes * self.importance / self.rows.shape[1]
        return Pull.towards(self.rows, stiffness.to(self.rows.dtype) * self.emphasis)
