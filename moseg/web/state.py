"""What a visitor has chosen on the page."""

from dataclasses import dataclass, field

from core.app.web.visit import State
from moseg.settings import DEMO_MINUTES, Reading, Settings


@dataclass
class Choices(State):
    tab: str = "scans"
    model: str = ""  # its name on the shelf
    source: str = ""  # the uploads, or a table
    case: str = ""
    insist: bool = False
    uploads: list[str] = field(default_factory=list)  # each a JSON list: a name, then a file for each channel
    channels: list[str] = field(default_factory=list)  # the files so far of a scan that needs several
    outlines: list[str] = field(default_factory=list)  # the visitor's own, each a JSON list: source, case and file
    matched: str = ""  # what `match` found
    matched_at: str = ""

    position: str = "0.5"
    plane: str = ""
    slice: str = ""
    level: str = "0"  # from the scan's usual level, in its usual windows
    window: str = "0"  # in doublings of the usual
    show_spread: bool = True
    show_probability: bool = False
    show_outlines: bool = False
    show_masks: bool = False
    format: str = "auto"

    # For a new run
    cases: str = ""
    archive: str = ""
    checked: str = ""  # what `check` found
    minutes: str = f"{DEMO_MINUTES:g}"
    structures: str = ""
    object: str = Reading.object
    anonymous: bool = Settings.anonymous
    p: str = ""
    method: str = Settings.method
    loss: str = Settings.loss
    network: str = Settings.network
    folds: str = str(Settings.folds)
    seed: str = str(Settings.seed)
