"""The page: choose pictures, watch the set arrive, then pick an image, change it and print it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import mostyle
from core.app.errors import InputError
from core.app.web.jobs import Job, on_worker, use_device
from core.app.web.page import Page
from core.app.web.scratch import gathered
from core.app.web.server import launch
from core.app.web.shelf import Shelf
from core.app.web.visit import Visit, clipped
from mostyle import bundled
from mostyle.commands.resources import load_networks
from mostyle.settings import PRINT_FORMATS, Settings
from mostyle.views.captions import painting_names
from mostyle.web import form, prints
from mostyle.web.pictures import previews
from mostyle.web.shown import Shown
from mostyle.web.state import Choices

_VARIATIONS = 3
# Kinds of work
_SET = "set"
_PRINT = "print"
_TRIALS = "trials"  # a kind of work, and its lane


def serve(
    folders: Sequence[Path],
    output: Path | None,
    device: str,
    weights: Path | None,
    host: str,
    port: int | None,
    login: str | None,
) -> None:
    def build() -> MostylePage:
        shelf = Shelf(output or Path("mostyle-runs"), folders)
        use_device(device)
        on_worker(lambda: load_networks(Settings().quality, weights, device))
        return MostylePage(shelf, device, weights)

    launch(build, host, port, login)


class MostylePage(Page[Choices]):
    title = "mostyle"
    most_upload = 100 * 10**6
    state_type = Choices
    glossary: ClassVar[Mapping[str, str]] = {
        "--size or -p": "the long side or the number of images",
        " with `mostyle finish`": " as a print",
        "use --size": "set the long side to",
        "With --styles-only the styles compete with each other": "Only the paintings compete here",
        "--dpi": "the dpi",
        "Give a mask that is white on it": "Use the brush instead",
        "Write it as .tif": "Choose the format tif",
    }

    def __init__(self, shelf: Shelf, device: str, weights: Path | None) -> None:
        super().__init__(shelf, [one.parent for one in [*bundled.PHOTOS.values(), *bundled.STYLES.values()]])
        self.engine: dict[str, Any] = {"device": device, "weights": weights}

    def actions(self) -> Mapping[str, Callable[[Visit[Choices]], None]]:
        return {
            "add": form.add,
            "toggle-painting": form.toggle_painting,
            "example": form.take_example,
            "remove-mask": form.remove_mask,
            "try-paintings": self.try_paintings,
            "paint": self.paint,
            "continue": self.resume,
            "open": _opened,
            "choose": _choose,
            "tool": _take_tool,
            "download-image": self.download_image,
            "download-set": self.download_set,
            "paint-position": self.paint_position,
            "between": self.between,
            "region": self.region,
            "colours": self.colours,
            "variations": self.variations,
            "like": self.like,
            "proof": self.proof,
            "print": self.print,
            "download-print": self.download_print,
        }

    def settle(self, visit: Visit[Choices]) -> None:
        form.drop_lost_uploads(visit)

    def view(self, visit: Visit[Choices]) -> dict[str, Any]:
        state = visit.state
        sets = self.shelf.runs(visit.key)
        names = {"": "Choose a set"} | {name: name for name in sets}
        view = {"form": form.view(state), "sets": names, "painting": visit.running(_SET), "shown": None}
        if state.set and not view["painting"]:
            try:
                view |= self._set_view(visit, self._shown(visit))
            except InputError as error:
                state.set = ""
                visit.say(error, is_problem=True)
        return view

    def _set_view(self, visit: Visit[Choices], shown: Shown) -> dict[str, Any]:
        state = visit.state
        pictures = shown.view()
        if not shown.images:
            return {"shown": shown, "pictures": pictures}
        run = shown.chosen[0]
        references = {str(k): f"{k} · {run.label(one)}" for k, one in enumerate(run.references or run.results, 1)}
        others = {str(k): shown.caption(k) for k in range(1, len(shown.images) + 1) if k != shown.number and shown.run}
        own_colours = run.settings.painting_colours
        state.position = state.position or str(shown.number)
        state.colours = state.colours or f"{own_colours:g}"
        state.region_from = state.region_from if state.region_from in references else "1"
        if state.other not in others:
            state.other = next((k for k in (str(shown.number + 1), str(shown.number - 1)) if k in others), "")
        made = self.shelf.place_beside(visit.key, shown.folder)
        tools = {
            "print": "Print",
            "region": "Local strength" if len(references) > 1 else None,
            "colours": "Colours",
            "variations": "Variations",
            "between": "In between" if others else None,
            "like": "Other photos",
            "about": "About",
        }
        state.tool = state.tool if tools.get(state.tool) else "print"
        is_recoloured = state.tool == "colours" and clipped(state.colours, 0, 1, own_colours) != own_colours
        return {
            "shown": shown,
            "pictures": pictures,
            "tools": {tool: label for tool, label in tools.items() if label},
            "references": references,
            "others": others,
            "recolouring": shown.colour_ends() if is_recoloured else None,
            "plan": prints.planned(state, shown, pictures["size"], made),
            "prints": prints.listed(shown, made),
            "formats": PRINT_FORMATS,
            "variations": _VARIATIONS,
        }

    def _shown(self, visit: Visit[Choices]) -> Shown:
        name = visit.state.set
        sets = self.shelf.runs(visit.key)
        if name not in sets:
            raise InputError(f"The set {name} is no longer there. Open another.")
        return Shown.of(name, sets[name], visit.state.position)

    def try_paintings(self, visit: Visit[Choices]) -> None:
        if not visit.state.photo:
            raise InputError("Add a photo first.")
        work = partial(
            form.try_paintings, form.photo_file(visit.state), form.on_offer(visit.state), self.engine["device"]
        )
        self.start(visit, _TRIALS, work, lambda visit, job: None, lane=_TRIALS)
        visit.scroll_to = "gallery"

    def paint(self, visit: Visit[Choices]) -> None:
        options = form.options(visit.state)
        photo = form.photo_file(visit.state)
        paintings = [form.painting_file(one) for one in visit.state.paintings]
        name = f"{photo.stem[:30]} in {' and '.join(painting_names([one.name for one in paintings]))}"
        self._make_set(visit, name, partial(mostyle.stylise, photo, paintings, **options))

    def resume(self, visit: Visit[Choices]) -> None:
        folder = self._shown(visit).folder
        self._follow(visit, folder, partial(mostyle.resume, folder))

    def paint_position(self, visit: Visit[Choices]) -> None:
        shown = self._shown(visit)
        at = round(shown.position - shown.number, 2)
        work = partial(mostyle.between, shown.folder, shown.number, shown.number + 1, at=at)
        self._make_set(visit, f"{_subject(shown)} at {shown.position:g}", work)

    def between(self, visit: Visit[Choices]) -> None:
        shown = self._shown(visit)
        first, second = sorted([shown.number, int(clipped(visit.state.other, 1, len(shown.images), 1))])
        work = partial(mostyle.between, shown.folder, first, second)
        self._make_set(visit, f"{_subject(shown)} between {first} and {second}", work)

    def region(self, visit: Visit[Choices]) -> None:
        if visit.argument != "faces" and not visit.uploads:
            raise InputError("Brush over a part of the image first.")
        mask = visit.uploads[0] if visit.uploads else "faces"
        source = int(clipped(visit.state.region_from, 1, 99, 1))
        self._adjust(visit, "with local strength", partial(mostyle.adjust, region=(mask, source)))

    def colours(self, visit: Visit[Choices]) -> None:
        self._adjust(visit, "recoloured", partial(mostyle.adjust, colours=clipped(visit.state.colours, 0, 1, 1)))

    def variations(self, visit: Visit[Choices]) -> None:
        seed = len(self.shelf.runs(visit.key)) + self._shown(visit).chosen[0].settings.seed  # others at each click
        self._adjust(visit, "in variations", partial(mostyle.adjust, variations=_VARIATIONS, seed=seed % 2**32))

    def _adjust(self, visit: Visit[Choices], how: str, adjust: Callable[..., object]) -> None:
        shown = self._shown(visit)
        work = partial(adjust, shown.folder, shown.number)
        self._make_set(visit, f"{_subject(shown)} {shown.number} {how}", work)

    def like(self, visit: Visit[Choices]) -> None:
        shown = self._shown(visit)
        work = partial(mostyle.like, gathered(visit.uploads, "The upload"), shown.folder, shown.number)
        self._make_set(visit, f"photos like {_subject(shown)} {shown.number}", work)

    def _make_set(self, visit: Visit[Choices], name: str, make: Callable[..., object]) -> None:
        place = self.shelf.new_place(visit.key, name)
        self._follow(visit, place, partial(make, output=place))

    def _follow(self, visit: Visit[Choices], folder: Path, make: Callable[..., object]) -> None:
        def open_it(visit: Visit[Choices], job: Job) -> None:
            if name := self.shelf.name_of(visit.key, folder):
                visit.state.set = name
                _opened(visit)
            if job.result and job.notices:
                visit.say("\n".join(job.notices))

        if _TRIALS in visit.works:
            visit.works[_TRIALS].job.stop()
            del visit.works[_TRIALS]
        self.start(visit, _SET, lambda progress: make(progress=progress, **self.engine), open_it, publish=previews)
        visit.scroll_to = "stage"

    def download_image(self, visit: Visit[Choices]) -> None:
        visit.download = self._shown(visit).image_download()

    def download_set(self, visit: Visit[Choices]) -> None:
        visit.download = self._shown(visit).set_download()

    def proof(self, visit: Visit[Choices]) -> None:
        shown, made, order = self._ordered(visit)

        def show(visit: Visit[Choices], job: Job) -> None:
            visit.scroll_to = "proof"

        self._finish(visit, shown, order, made / order.proof_file, show, proof=True)

    def print(self, visit: Visit[Choices]) -> None:
        shown, made, order = self._ordered(visit)
        order.save(made)

        def announce(visit: Visit[Choices], job: Job) -> None:
            visit.scroll_to = order.file
            if job.result:
                visit.say(f"The print of image {order.number} of {shown.name} is ready.")

        self._finish(visit, shown, order, made / order.file, announce)

    def _ordered(self, visit: Visit[Choices]) -> tuple[Shown, Path, prints.Order]:
        """The order that the control names, or else the one in the fields."""
        shown = self._shown(visit)
        made = self.shelf.place_beside(visit.key, shown.folder)
        order = prints.orders_in(made).get(visit.argument)
        return shown, made, order or prints.Order.typed(visit.state, shown.number, shown.view()["size"])

    def _finish(
        self, visit: Visit[Choices], shown: Shown, order: prints.Order, path: Path, then: Callable, proof: bool = False
    ) -> None:
        def work(progress: Callable) -> Path:
            if path.exists():
                return path
            return mostyle.finish(
                shown.folder, **order.options, proof=proof, output=path, progress=progress, **self.engine
            )

        self.start(visit, _PRINT, work, then)

    def download_print(self, visit: Visit[Choices]) -> None:
        shown, made, order = self._ordered(visit)
        if not (made / order.file).exists():
            raise InputError("That print is no longer there. Make it again.")
        visit.download = made / order.file, f"{shown.stem}-{order.file}"


def _subject(shown: Shown) -> str:
    return Path(shown.chosen[0].photo).stem[:30]


def _opened(visit: Visit[Choices]) -> None:
    visit.state.position = visit.state.colours = ""
    visit.scroll_to = "stage"


def _choose(visit: Visit[Choices]) -> None:
    visit.state.position = visit.argument
    visit.state.colours = ""


def _take_tool(visit: Visit[Choices]) -> None:
    visit.state.tool = visit.argument
    visit.state.colours = ""
    visit.scroll_to = "tool"
