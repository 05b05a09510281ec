import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from fastclf.workflow import read_data


@pytest.fixture
def write(tmp_path):
    """Save text or bytes as they are, and a dict of columns as Parquet or a workbook."""

    def run(content, name="t.csv"):
        path = tmp_path / name
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif name.endswith(".xlsx"):
            pd.DataFrame(content).to_excel(path, index=False)
        else:
            parquet.write_table(pa.table(content), path)
        return path

    return run


@pytest.fixture
def read(write):
    return lambda content, name="t.csv", **options: read_data(write(content, name), **options)
