from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and reference answers, which is no part of the project."""
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED
