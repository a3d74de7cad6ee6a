"""Carries a run from its present state to its finished folder."""

import torch

from core.app.device import repeatable_convolutions
from core.app.progress import Listener
from mostyle.engine.optimiser import Networks, Optimiser
from mostyle.engine.roles import assign_mixes
from mostyle.engine.schedule import between_stages, set_stages
from mostyle.engine.state import State, aimed_state, first_state
from mostyle.runs.checkpoint import load_state, save_state
from mostyle.runs.driver import Driver, Pace
from mostyle.runs.outputs import Outputs
from mostyle.runs.run import Run
from mostyle.runs.sources import Sources
from mostyle.runs.starting import STARTING
from mostyle.runs.tensors import load_local, pyramid_of


class SetJob:
    """`sources` has the photo at the run's size."""

    def __init__(self, run: Run, sources: Sources, networks: Networks, progress: Listener) -> None:
        device = networks.thin.device
        self.run = run
        self.photo = sources.photo
        self.pyramid = pyramid_of(
            sources, run.settings, device, load_local(run.local_file, device) if run.local else None
        )
        self.stages = (between_stages if run.between else set_stages)(self.pyramid.size, run.settings)
        self.pace = Pace(progress, "Painting", run.folder)
        self.optimiser = Optimiser(networks, self.pyramid, self.pace.tick)

    def begin_at(self, state: State) -> Run:
        """For a run that starts from another's images."""
        save_state(self.run.checkpoint, state)
        self.run.save()
        return self.complete()

    def complete(self) -> Run:
        run = self.run
        (run.folder / STARTING).unlink(missing_ok=True)
        outputs = Outputs(run, self.optimiser, self.photo)
        driver = Driver(self.optimiser, self._present_state(), run.checkpoint, self.pace)
        try:
            with repeatable_convolutions():
                outputs.write(driver.run(outputs.previews, outputs.refresh_sheet))
        except KeyboardInterrupt:
            driver.save()
            outputs.write(driver.state)
            raise KeyboardInterrupt(
                f'The images so far are in {run.folder}. Continue with: mostyle --resume "{run.folder}"'
            ) from None
        run.checkpoint.unlink(missing_ok=True)
        return run

    def _present_state(self) -> State:
        run = self.run
        settings = run.settings
        if run.checkpoint.exists() or run.between or run.adjustments:
            return load_state(run.checkpoint, self.optimiser, self.stages)
        if run.like is not None:
            like = run.like
            distance = like.distances[0] if like.distances else None
            return aimed_state(self.pyramid, self.stages, torch.tensor(like.mix), like.strength, distance)
        mixes = assign_mixes(settings.p, len(run.styles), settings.styles_only)
        if settings.strength is not None:
            return aimed_state(self.pyramid, self.stages, mixes[0], settings.strength)
        return first_state(self.pyramid, self.stages, mixes)
