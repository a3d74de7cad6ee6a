"""`mostyle adjust RUN N`: a chosen image with other strengths in places, other colours, or other marks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor

from core.app.errors import InputError, require_range
from core.app.files import Place
from core.app.progress import Listener, silent
from mostyle.commands.inputs import read_masks
from mostyle.commands.parents import Parent
from mostyle.engine.adjustments import Patchwork, variations_of
from mostyle.engine.optimiser import Optimiser
from mostyle.engine.pyramid import Pyramid
from mostyle.engine.schedule import region_stages, variation_stages
from mostyle.engine.state import State, held_state, with_leaders
from mostyle.io.writing import write_picture
from mostyle.runs.run import Result, Run
from mostyle.runs.series import open_choice
from mostyle.runs.tensors import save_local, to_mask, to_picture
from mostyle.settings import MAX_P, Settings

Region = tuple[Place, int]  # a mask or "faces", and the number of the image whose strength goes there
_FAINTEST_MASK = 16  # of 255


def adjust(
    run: Place | Run,
    number: int,
    *,
    region: Region | Sequence[Region] = (),
    colours: float | None = None,
    variations: int | None = None,
    seed: int | None = None,
    output: Place | None = None,
    device: str = "auto",
    weights: Place | None = None,
    progress: Listener = silent,
) -> Run:
    """Make a new run from image `number`, with its composition. It can be adjusted and finished in turn.

    Args:
        region: `(mask, m)` gives image m's strength where the mask is white, and `("faces", m)` on faces. m counts in
            the set that adjusting began from. A list of them is applied in order.
        colours: from 0 for the photo's to 1 for the paintings'.
        variations: make this many, with other marks.
        seed: another number gives other variations.
    """
    opened, chosen = open_choice(run, number)
    is_one_region = region and isinstance(region[0], str | Path)
    regions = cast(Sequence[Region], [region] if is_one_region else region)
    if not regions and colours is None and variations is None:
        raise InputError("Say what to adjust: --region MASK M, --colours 0..1 or --variations K.")
    settings = _settings(opened.settings, colours, variations, seed)
    references = opened.references or opened.results
    for _, other in regions:
        if not 1 <= other <= len(references):
            raise InputError(f"The set behind {run} has no image {other}. Choose from 1 to {len(references)}.")

    parent = Parent(opened, device, weights)
    patchwork = Patchwork.of(parent.pyramid, parent.painted(chosen), torch.tensor(chosen.mix), chosen.strength)
    for mask, other in regions:
        patchwork = patchwork.joined(_reference(parent, other), _mask(parent, mask, progress))
    local = patchwork.local(chosen.strength) if regions else parent.pyramid.local
    mix = patchwork.mix if regions else torch.tensor(chosen.mix)

    given = opened.folder if isinstance(run, Run) else Path(run)
    with parent.new_folder(output, f"{given.resolve()}-adjusted-{number}", settings.p) as folder:
        child = replace(
            opened,
            folder=folder,
            settings=settings,
            between=[],
            between_at=None,
            results=[],
            finished=False,
            adjustments=_words(number, regions, colours, variations, seed),
            references=references,
            local=local is not None,
        )
        if local is not None:
            save_local(child.local_file, local)
        if not opened.references:
            for reference in references:
                write_picture(child.reference_file(reference), to_picture(parent.painted(reference)[0]))
        job = parent.job(child, progress)
        state = _held(job.optimiser, patchwork.image, mix, chosen)
        if variations is not None:
            state = _varied(state, job.pyramid, chosen.strength)
        elif regions:
            state = replace(state, stages=region_stages(job.pyramid.size, settings), movable=patchwork.seams)
        return job.begin_at(state)


def _settings(own: Settings, colours: float | None, variations: int | None, seed: int | None) -> Settings:
    settings = replace(own, p=1, strength=None)
    if colours is not None:
        settings = replace(settings, colours=colours, keep_colours=False)
    if variations is not None:
        require_range("The number of variations", variations, 1, MAX_P)
        settings = replace(settings, p=variations, seed=(own.seed + 1) % 2**32)
    return settings if seed is None else replace(settings, seed=seed)


def _reference(parent: Parent, number: int) -> Patchwork:
    run = parent.run
    if run.references:
        result = run.references[number - 1]
        image = parent.read(run.reference_file(result))
    else:
        result = run.result(number)
        image = parent.painted(result)
    return Patchwork.of(replace(parent.pyramid, local=None), image, torch.tensor(result.mix), result.strength)


def _mask(parent: Parent, mask: Place, progress: Listener) -> Tensor:
    pyramid = parent.pyramid
    if mask != "faces":
        picture = read_masks(mask, parent.sources.photo, progress, _FAINTEST_MASK)
        return to_mask(picture, pyramid.size, pyramid.original.device)
    faces = pyramid.faces(pyramid.size)
    if not faces.any():
        raise InputError(
            f"No face was found in {parent.run.photo}: a face must look at the camera, and not be tiny. "
            "Give a mask that is white on it."
        )
    return faces


def _held(optimiser: Optimiser, image: Tensor, mix: Tensor, chosen: Result) -> State:
    """The image as it is, with nothing yet to paint."""
    content = chosen.weights[0]
    weights = F.pad(sum(chosen.weights[1:]) * mix, (1, 0), value=content)
    state = held_state((), image, mix[None], weights[None], optimiser.distances(image, mix[None]))
    return replace(state, strengths=torch.tensor([chosen.strength]))


def _varied(state: State, pyramid: Pyramid, strength: float) -> State:
    p = pyramid.settings.p
    stages = variation_stages(pyramid.size, pyramid.settings)
    images = variations_of(pyramid, state.images, state.mixes[0], strength, stages[0].size)
    mixes, weights, aims = (rows.repeat(p, 1) for rows in (state.mixes, state.weights, state.distances))
    held = held_state(stages, images, mixes, weights, aims)
    return with_leaders(replace(held, strengths=torch.full((p,), strength)), pyramid)


def _words(
    number: int, regions: Sequence[Region], colours: float | None, variations: int | None, seed: int | None
) -> list[str]:
    words = [str(number)]
    for mask, other in regions:
        words += ["--region", Path(mask).name, str(other)]
    for option, value in {"--colours": colours, "--variations": variations, "--seed": seed}.items():
        if value is not None:
            words += [option, str(value)]
    return words
