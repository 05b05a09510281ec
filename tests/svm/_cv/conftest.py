import pytest

from fastclf.svm._cv import paths, shortcut


@pytest.fixture(params=["tables", "restarts", "large splits"])
def route(request):
    """Send a small problem the way that another size would go."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shortcut, "_suits_restarts", lambda *_: request.param == "restarts")
        if request.param == "large splits":
            patch.setattr(paths, "plan_tables", lambda *_: None)
        else:
            patch.setattr(shortcut, "predict_large_splits", None)
            patch.setattr(paths, "_BUDGET", 500.0)
        yield request.param
