"""A page is one function from a visitor's state and their run folders to HTML, and some actions that change those.

What is shown, listed and downloaded all comes from that one state, so none of them can lag behind another.
"""

import inspect
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from threading import Lock
from typing import Any, ClassVar

import jinja2

from core.app.errors import InputError
from core.app.progress import Listener
from core.app.web.jobs import UNEXPECTED, Job, Publish
from core.app.web.scratch import is_upload, offered
from core.app.web.shelf import Shelf
from core.app.web.visit import State, Visit, Work
from core.app.web.wording import for_the_page

MAIN = "main"  # the lane for the work that a visitor waits for
_PATIENCE = 0.6  # seconds that a request for news waits for a job to end


class Page[S: State]:
    title: ClassVar[str]
    most_upload: ClassVar[int]  # bytes
    glossary: ClassVar[Mapping[str, str]]  # see `for_the_page`
    state_type: type[S]

    def __init__(self, shelf: Shelf, private: list[Path]) -> None:
        """`private` are further folders whose place on this machine no message may show."""
        self.shelf = shelf
        self.private = private
        self.folder = Path(inspect.getfile(type(self))).with_name("templates")
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader([self.folder, Path(__file__).with_name("templates")]),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._works: dict[str, dict[str, Work[S]]] = defaultdict(dict)
        self._locks: dict[str, Lock] = defaultdict(Lock)

    def actions(self) -> Mapping[str, Callable[[Visit[S]], None]]:
        """By the name that a control gives in `data-act`."""
        raise NotImplementedError

    def settle(self, visit: Visit[S]) -> None:
        """Before any action: drop from the state each file that is not, or no longer, one of the uploads."""
        raise NotImplementedError

    def view(self, visit: Visit[S]) -> dict[str, Any]:
        """What the template shows. It fills in what the state leaves open."""
        raise NotImplementedError

    def start(
        self,
        visit: Visit[S],
        kind: str,
        work: Callable[[Listener], Any],
        then: Callable[[Visit[S], Job], None],
        *,
        lane: str = MAIN,
        publish: Publish | None = None,
    ) -> None:
        """In the main lane, work that is under way goes on, as after a double click. Elsewhere it gives way."""
        if lane in visit.works:
            if lane == MAIN:
                return
            visit.works[lane].job.stop()
        visit.works[lane] = Work(Job(work, publish), kind, then)

    def respond(self, request: dict[str, Any]) -> dict[str, Any]:
        """The browser's one call. It gets the page anew, and what has changed in the state."""
        key = self.shelf.ensured(request.get("key"))
        sent = request["state"]
        action = request.get("action")
        works = self._works[key]
        if action == "wait":
            wait([work.job.future for work in list(works.values())], _PATIENCE, "FIRST_COMPLETED")
        uploads = [path for path in request.get("uploads", []) if is_upload(path)]
        visit = Visit(key, self.state_type.sent(sent), works, str(request.get("argument", "")), uploads)
        with self._locks[key]:
            html = download = ""
            with _reported(visit):
                if action not in (None, "wait"):
                    visit.say("")
                self.settle(visit)
                with _reported(visit):
                    self._act(visit, action)
                    download = offered(*visit.download) if visit.download else ""
                html = self._html(visit)
            if not html:  # whatever was chosen cannot be shown
                visit.state = self.state_type(message=visit.state.message, is_problem=True)
                html = self._html(visit)
        return {
            "html": html,
            "changes": {name: value for name, value in asdict(visit.state).items() if sent.get(name) != value},
            "busy": bool(works),
            "scrollTo": visit.scroll_to,
            "download": download,
        }

    def worded(self, visit: Visit[S], message: object) -> str:
        return for_the_page(str(message), self.glossary, [*self.shelf.folders(visit.key), *self.private])

    def _act(self, visit: Visit[S], action: Any) -> None:
        for lane in [lane for lane, work in visit.works.items() if work.job.future.done()]:
            self._conclude(visit, visit.works.pop(lane))
        if action == "stop" and visit.argument in visit.works:
            visit.works[visit.argument].job.stop()
        elif action in (actions := self.actions()):
            actions[action](visit)

    def _conclude(self, visit: Visit[S], work: Work[S]) -> None:
        if work.job.error:
            visit.say(work.job.error, is_problem=True)
        elif work.job.stopped:
            visit.say("Stopped. What was done so far is kept.")
        work.then(visit, work.job)

    def _html(self, visit: Visit[S]) -> str:
        view = self.view(visit)
        visit.state.message = self.worded(visit, visit.state.message)
        return self._templates.get_template("page.html").render(
            view,
            state=visit.state,
            works=visit.works,
            busy=MAIN in visit.works,
            most_upload=self.most_upload,
            worded=lambda message: self.worded(visit, message),
        )


@contextmanager
def _reported[S: State](visit: Visit[S]) -> Iterator[None]:
    """However the block fails, the page goes on."""
    try:
        yield
    except InputError as error:
        visit.say(error, is_problem=True)
    except Exception:
        logging.getLogger(__name__).exception("A request failed")
        visit.say(UNEXPECTED, is_problem=True)
