import numpy as np
import pandas as pd
import pytest

from fastclf.workflow import read_data


@pytest.fixture
def save_frame(tmp_path):
    def run(frame, name="t.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return run


@pytest.fixture
def dataset(save_frame):
    return lambda frame, **options: read_data(save_frame(frame), **options)


@pytest.fixture
def patients(rng):
    """24 patients of 5 similar rows, each with a label that has nothing to do with them."""
    patient = np.repeat(np.arange(24), 5)
    rows = rng.normal(size=(24, 4))[patient] + 0.02 * rng.normal(size=(120, 4))
    frame = pd.DataFrame(rows, columns=list("abcd"))
    return frame.assign(patient=patient + 100, y=(rng.permutation(24) % 2)[patient])


@pytest.fixture
def traffic(rng):
    """Normal rows, an attack that `signal` shows, and a rare one that nothing shows."""
    label = rng.choice(["normal", "flood", "quiet"], 400, p=[0.6, 0.35, 0.05])
    columns = {
        "noise": rng.normal(size=400),
        "signal": 3 * (label == "flood") + rng.normal(size=400),
        "kind": rng.choice(["p", "q"], 400),
    }
    return pd.DataFrame(columns).assign(label=label)
