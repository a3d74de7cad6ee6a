"""Five outputs between cos x and sin x, trained by Lightning. The weighting is a module, so checkpoints hold its state.

python examples/with_lightning.py
"""

import lightning
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

import core


class Between(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.network = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 5))
        self.weighting = core.HV(reference=20)

    def losses(self, x: Tensor) -> Tensor:
        """`(samples, 5 outputs, 2 objectives)`."""
        targets = torch.cat([x.cos(), x.sin()], 1)
        return (self.network(x).unsqueeze(2) - targets.unsqueeze(1)).square()

    def training_step(self, x: Tensor) -> Tensor:
        return self.weighting(self.losses(x))

    def validation_step(self, x: Tensor) -> None:
        self.log("hypervolume", core.hypervolume(self.losses(x), 20).mean(), batch_size=len(x), sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), 0.01)


if __name__ == "__main__":
    lightning.seed_everything(0)
    x = torch.linspace(-3, 3, 200).unsqueeze(1)
    model = Between()
    trainer = lightning.Trainer(max_epochs=150, check_val_every_n_epoch=50, enable_progress_bar=False, logger=False)
    trainer.fit(model, DataLoader(x, batch_size=50, shuffle=True), DataLoader(x, batch_size=200))
    means = model.losses(x).detach().mean(0)
    print("Each output's mean losses:", means, sep="\n")
