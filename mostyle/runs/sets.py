"""Carries a set from its present state to its finished folder."""

from core.app.progress import Listener
from mostyle.engine.optimiser import Networks, Optimiser
from mostyle.engine.roles import assign_mixes
from mostyle.engine.schedule import between_stages, set_stages
from mostyle.engine.state import State, first_state
from mostyle.runs.checkpoint import load_state
from mostyle.runs.driver import Driver, Pace
from mostyle.runs.outputs import Outputs
from mostyle.runs.run import Run, Sources
from mostyle.runs.tensors import scene_of


class SetJob:
    def __init__(self, run: Run, sources: Sources, networks: Networks, progress: Listener) -> None:
        self.run = run
        self.scene = scene_of(sources, run.settings, networks.thin.device)
        self.stages = (between_stages if run.between else set_stages)(self.scene.size, run.settings)
        self.pace = Pace(progress, "Painting", run.folder)
        self.optimiser = Optimiser(networks, self.scene, self.pace.tick)

    def complete(self) -> Run:
        run = self.run
        outputs = Outputs(run, self.optimiser)
        driver = Driver(self.optimiser, self._present_state(), run.checkpoint, self.pace)
        try:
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
        if run.checkpoint.exists() or run.between:
            return load_state(run.checkpoint, self.optimiser, self.stages)
        mixes = assign_mixes(run.settings.p, len(run.styles), run.settings.styles_only)
        return first_state(self.scene, self.stages, mixes)
