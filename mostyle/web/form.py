"""The pictures and settings that a new set is made from."""

from contextlib import closing
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from core.app.errors import InputError
from core.app.progress import Listener
from core.app.web.scratch import address, is_upload, made_once, scratch_folder
from core.app.web.visit import Visit, number
from mostyle import bundled
from mostyle.commands.preview import Previewer
from mostyle.io.pictures import read_picture
from mostyle.io.writing import write_picture
from mostyle.settings import MAX_P, MAX_STYLES, METHODS, MIN_SIDE, QUALITIES
from mostyle.views.captions import painting_names
from mostyle.web.pictures import THUMBNAIL, thumbnail
from mostyle.web.state import Choices

EXAMPLES = [("cat", ["starry_night"]), ("coffee", ["autumn_strokes"]), ("cat", ["starry_night", "stained_glass"])]
_LARGEST = 2048


def photo_file(state: Choices) -> Path:
    return bundled.PHOTOS.get(state.photo) or Path(state.photo)


def painting_file(painting: str) -> Path:
    return bundled.STYLES.get(painting) or Path(painting)


def add(visit: Visit[Choices]) -> None:
    """Each upload is read at once, so that a bad one is named before anything else is chosen."""
    state = visit.state
    problems = []
    for upload in visit.uploads:
        try:
            thumbnail(Path(upload))
        except InputError as error:
            problems.append(str(error))
            continue
        if visit.argument == "paintings":
            _choose(state, upload)
        elif visit.argument in ("photo", "protect"):
            setattr(state, visit.argument, upload)
    if problems:
        raise InputError("\n".join(problems))


def toggle_painting(visit: Visit[Choices]) -> None:
    if visit.argument in visit.state.paintings:
        visit.state.paintings = [one for one in visit.state.paintings if one != visit.argument]
    elif visit.argument in bundled.STYLES:
        _choose(visit.state, visit.argument)


def _choose(state: Choices, painting: str) -> None:
    if len(state.paintings) >= MAX_STYLES:
        raise InputError(f"A set has at most {MAX_STYLES} paintings. Remove one first.")
    state.paintings = list(dict.fromkeys([*state.paintings, painting]))


def take_example(visit: Visit[Choices]) -> None:
    visit.state.photo, visit.state.paintings = EXAMPLES[int(visit.argument)]
    visit.scroll_to = "paint"


def remove_mask(visit: Visit[Choices]) -> None:
    visit.state.protect = ""


def options(state: Choices) -> dict[str, Any]:
    """For `stylise`."""
    if not state.photo or not state.paintings:
        raise InputError("Add a photo and at least one painting, or click an example.")
    return {
        "protect": state.protect or None,
        "quality": state.quality,
        "p": number(state.p, "Number of images", 1, MAX_P),
        "size": number(state.size, "Long side in pixels", 2 * MIN_SIDE, _LARGEST) if state.size.strip() else None,
        "keep_colours": state.keep_colours,
        "stroke_size": number(state.stroke_size, "Stroke size", 0.25, 4.0),
        "styles_only": state.styles_only,
        "method": state.method,
        "seed": number(state.seed, "Seed", 0, 2**32 - 1),
    }


def drop_lost_uploads(visit: Visit[Choices]) -> None:
    """They last four hours, and no longer than the server."""
    state = visit.state
    before = state.photo, state.protect, state.paintings
    state.photo = state.photo if state.photo in bundled.PHOTOS or is_upload(state.photo) else ""
    state.protect = state.protect if is_upload(state.protect) else ""
    state.paintings = [one for one in state.paintings if one in bundled.STYLES or is_upload(one)]
    if before != (state.photo, state.protect, state.paintings):
        visit.say("Your uploads have expired, or the page was restarted. Add them again; your sets are kept.")


def on_offer(state: Choices) -> list[str]:
    return list(dict.fromkeys([*bundled.STYLES, *state.paintings]))


def try_paintings(photo: Path, paintings: list[str], device: str, progress: Listener) -> None:
    untried = [one for one in paintings if not _trial(photo, one).exists()]
    previews = Previewer(photo, device, progress).each([painting_file(one) for one in untried], progress)
    with closing(previews):
        for painting, made in zip(untried, previews, strict=True):
            if isinstance(made, InputError):
                raise made
            write_picture(_trial(photo, painting), made)


def _trial(photo: Path, painting: str) -> Path:
    return scratch_folder(("trial", photo, painting)) / "trial.png"


def view(state: Choices) -> dict[str, Any]:
    def tile(painting: str) -> dict[str, Any]:
        file = painting_file(painting)
        trial = _trial(photo_file(state), painting) if state.photo else None
        return {
            "id": painting,
            "name": painting_names([file.name])[0],
            "picture": thumbnail(file),
            "trial": address(trial) if trial and trial.exists() else "",
        }

    tiles = {painting: tile(painting) for painting in on_offer(state)}
    return {
        "photo": {"name": photo_file(state).name, "picture": thumbnail(photo_file(state))} if state.photo else None,
        "paintings": [tiles[painting] for painting in state.paintings],
        "gallery": list(tiles.values()),
        "protect": Path(state.protect).name,
        "examples": [_example(photo, styles) for photo, styles in EXAMPLES],
        "qualities": list(QUALITIES),
        "methods": METHODS,
    }


def _example(photo: str, styles: list[str]) -> dict[str, str]:
    def write(path: Path) -> None:
        """The photo, with the paintings as a band beside it."""
        height = THUMBNAIL * 3 // 4
        band = THUMBNAIL * 2 // 5
        picture: Image.Image = ImageOps.fit(read_picture(bundled.PHOTOS[photo]), (THUMBNAIL, height))
        for k, style in enumerate(styles):
            swatch = ImageOps.fit(read_picture(bundled.STYLES[style]), (band, height // len(styles)))
            picture.paste(swatch, (THUMBNAIL - band, k * swatch.height))
        picture.save(path, quality=90)

    name = f"{photo} in {' and '.join(painting_names(styles))}"
    return {"name": name, "picture": made_once(name, "example.jpg", write)}
