from pathlib import Path

import papermill
import pytest

from data_recipes import prepare
from vqalib.storage import read_json

pytestmark = pytest.mark.usefixtures("warm_python")
NOTEBOOK = Path(__file__).parent.parent / "notebooks" / "08_reproduce.ipynb"


def test_notebook_8_takes_settings_and_its_own_data_seed(home_with_detector, tmp_path):
    prepare("toy", seed=7, images=800)
    given = {"preset": "quick", "methods": ["baseline"], "seeds": 1, "out": str(tmp_path / "out")}
    given["settings"] = "max_steps=2"
    papermill.execute_notebook(NOTEBOOK, tmp_path / "out.ipynb", given, progress_bar=False)
    config = read_json(tmp_path / "out" / "runs" / "baseline-seed-0" / "config.json")
    assert (config["data"]["seed"], config["data"]["settings"]["images"]) == (0, 800)
    assert config["settings"]["max_steps"] == 2
