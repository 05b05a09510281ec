"""Reading CSV files with `read_data`, beside `pandas.read_csv`."""

import numpy as np
import pandas as pd

from fastclf.workflow import read_data

READERS = {"fastclf": read_data, "pandas": pd.read_csv}
TALL, WIDE = (10**6, 10), (60, 12_000)


def _numbers(rng: np.random.Generator, shape: tuple[int, int]) -> pd.DataFrame:
    return pd.DataFrame(rng.normal(size=shape).round(4)).add_prefix("x")


def _mixed(rng: np.random.Generator) -> pd.DataFrame:
    numbers = _numbers(rng, (TALL[0], 4))
    towns = rng.choice(["Oslo", "Lima", "New York, NY"], TALL[0])
    return numbers.mask(rng.random(numbers.shape) < 0.05).assign(town=towns)


def _texts(form: str, values: np.ndarray) -> list[str]:
    return [form.format(value) for value in values]


def _messages(rng: np.random.Generator, letters: str, form: str) -> pd.DataFrame:
    words = np.array(["".join(rng.choice(list(letters), 5)) for _ in range(5000)])
    lines = map(" ".join, rng.choice(words, (n_rows := TALL[0] // 5, 20)).tolist())
    return _numbers(rng, (n_rows, 2)).assign(message=list(map(form.format, lines)))


TABLES = {
    "wide": lambda rng: _numbers(rng, WIDE),
    "wide_categories": lambda rng: pd.DataFrame(rng.choice(["AA", "AG"], WIDE)).add_prefix("x"),
    "tall": lambda rng: _numbers(rng, TALL),
    "identifiers": lambda rng: _numbers(rng, TALL).assign(id=_texts("C{:08}", np.arange(TALL[0]))),
    "mixed": _mixed,
    "users": lambda rng: _mixed(rng).assign(user=_texts("u{}", rng.integers(0, 300_000, TALL[0]))),
    "prices": lambda rng: _mixed(rng).assign(price=_texts("${:,.2f}", 1e4 * rng.random(TALL[0]))),
    "digits": lambda rng: pd.DataFrame(rng.integers(2, size=TALL)).add_prefix("x"),
    "categories": lambda rng: pd.DataFrame(rng.choice(["red", "green"], TALL)).add_prefix("x"),
    "letters": lambda rng: pd.DataFrame(rng.choice(list("befnpw"), TALL)).add_prefix("x"),
    "booleans": lambda rng: pd.DataFrame(rng.random(TALL) < 0.5).add_prefix("x"),
    "gaps": lambda rng: _numbers(rng, TALL).mask(rng.random(TALL) < 0.9),
    "unrounded": lambda rng: pd.DataFrame(rng.normal(size=(200_000, 10))).add_prefix("x"),
    "times": lambda rng: _mixed(rng).assign(at=rng.integers(10**9, size=TALL[0]).astype("M8[s]")),
    "two_lines": lambda rng: _messages(rng, "abcdefgh", '{}\nshe said "so", twice'),
    "cyrillic": lambda rng: _messages(rng, "бгджзийл", "{}"),
}


class ReadCsv:
    """From the file to a data frame."""

    params = (list(TABLES), list(READERS))
    param_names = ("table", "reader")
    timeout = 300

    def setup_cache(self) -> None:
        for name, make in TABLES.items():
            frame = make(rng := np.random.default_rng(0))
            frame["label"] = rng.choice(["yes", "no"], len(frame))
            frame.to_csv(f"{name}.csv", index=False)

    def time_read(self, table: str, reader: str) -> None:
        READERS[reader](f"{table}.csv")

    def peakmem_read(self, table: str, reader: str) -> None:
        READERS[reader](f"{table}.csv")
