from pathlib import Path

import pytest

from vqalib.course.build import build

ASSIGNMENTS = Path(__file__).parents[2] / "notebooks" / "assignments"


@pytest.fixture(scope="session")
def sources():
    return ASSIGNMENTS / "sources"


@pytest.fixture(scope="session")
def built(sources, tmp_path_factory):
    """Building grades each solution with its own bundle, and fails short of full marks."""
    out = tmp_path_factory.mktemp("built")
    assert len(build(sources, out)) == 8
    return out


def pytest_generate_tests(metafunc):
    if "handout" in metafunc.fixturenames:
        handouts = [ASSIGNMENTS / path.name for path in sorted(ASSIGNMENTS.glob("sources/*.ipynb"))]
        metafunc.parametrize("handout", handouts, ids=lambda path: path.stem)
