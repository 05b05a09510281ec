import collections

import pytest

import fastclf
from fastclf._interop.patch import report


@pytest.fixture
def patched(monkeypatch):
    """Turn the patch on. Give, for each call by name, the reasons it fell back, or "" if not."""
    calls = collections.defaultdict(list)
    monkeypatch.setattr(report, "_log", "")
    monkeypatch.setattr(report, "_record", lambda call, _: calls[call.name].append(call.reason))
    fastclf.patch()
    yield calls
    fastclf.unpatch()
