import pytest

import assets
import mostyle


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    """Shared: do not change it."""
    folder = tmp_path_factory.mktemp("mostyle") / "run"
    return mostyle.stylise(assets.PHOTOS["cat"], assets.STYLES["starry_night"], size=128, p=4, output=folder)
