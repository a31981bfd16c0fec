"""Every test runs in an empty working directory, against the installed package."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def enter_empty_directory(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def clinic() -> pd.DataFrame:
    """60 rows with numbers, categories and missing values, on which `outcome` depends."""
    rng = np.random.default_rng(0)
    age = rng.normal(60, 10, 60)
    ward = rng.choice(["north", "south", "east"], 60)
    is_ill = age + 8 * (ward == "east") + rng.normal(0, 6, 60) > 63
    frame = pd.DataFrame({"age": age, "ward": ward, "dose": rng.random(60), "outcome": np.where(is_ill, "ill", "well")})
    frame.loc[::7, "dose"] = np.nan
    frame.loc[3::11, "ward"] = None
    return frame
