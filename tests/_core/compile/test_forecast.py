"""What a first call expects to need next."""

import json

import pytest

from fastclf._core.compile import declared, forecast
from fastclf._core.compile.ahead import Ahead
from fastclf._core.compile.declared import Variant
from fastclf._core.compile.forecast import Use

SCALE, VOTE, SEARCH = (Variant(name, ()) for name in ("scale", "vote", "search"))
SOLVE, DECIDE = (
    {rows: Variant(name, (rows,)) for rows in ("dense", "sparse")} for name in ("solve", "decide")
)
SVM, KNN = {"from svm", "svm._base"}, {"from neighbors", "neighbors._base"}
COMPARE = {"from workflow", "svm._base", "neighbors._base"}


@pytest.fixture
def likely(monkeypatch):
    uses = [
        Use(3, SVM, [SCALE, SOLVE["dense"], VOTE, DECIDE["dense"]]),
        Use(1, SVM, [SCALE, SOLVE["sparse"], VOTE, DECIDE["sparse"]]),
        Use(4, KNN, [SCALE, SEARCH]),
        Use(1, COMPARE, [SCALE, SEARCH, SOLVE["dense"], VOTE, DECIDE["dense"]]),
    ]
    monkeypatch.setattr(forecast, "_uses", lambda: uses)

    def likely(callers, variant, *earlier):
        chances = forecast.chances(callers, variant, set(earlier))
        return {other for other, chance in chances.items() if chance > 0.6}

    return likely


def test_the_callers_tell_what_follows_a_loop_that_all_share(likely):
    assert likely(SVM, SCALE) == {SOLVE["dense"], VOTE, DECIDE["dense"]}
    assert likely(KNN, SCALE) == {SEARCH}


def test_a_comparison_expects_the_models_that_it_has_not_begun(likely):
    expected = {SOLVE["dense"], VOTE, DECIDE["dense"]}
    assert likely({"from workflow", "neighbors._base"}, SEARCH, SCALE) == expected


@pytest.mark.parametrize("rows", SOLVE)
def test_the_kind_of_data_so_far_picks_among_the_variants_to_come(rows, likely):
    assert likely(SVM, SOLVE[rows], SCALE) == {VOTE, DECIDE[rows]}
    assert likely(SVM, VOTE, SCALE, SOLVE[rows]) == {DECIDE[rows]}


def test_a_use_whose_earlier_calls_were_not_made_is_unlikely(monkeypatch):
    uses = [Use(3, SVM, [SEARCH, SCALE, SOLVE["sparse"]]), Use(1, SVM, [SCALE, SOLVE["dense"]])]
    monkeypatch.setattr(forecast, "_uses", lambda: uses)
    assert forecast.chances(SVM, SCALE, set())[SOLVE["dense"]] > 0.7
    assert forecast.chances(SVM, SCALE, {SEARCH})[SOLVE["sparse"]] > 0.7


def test_an_earlier_model_does_not_mislead(likely):
    assert likely(KNN, SEARCH, SCALE, SOLVE["dense"], VOTE) == set()


def test_the_longest_expected_wait_is_taken_first(monkeypatch):
    efforts = {SCALE: 2, VOTE: 5, SEARCH: 40, SOLVE["dense"]: 50, SOLVE["sparse"]: 60}
    monkeypatch.setattr(forecast, "effort", efforts.get)
    ahead = Ahead()
    ahead.expect(dict(zip(efforts, [1, 0.9, 0.5, 0.8, 0.2], strict=True)), n_workers=0)
    assert [ahead.claim_next(0.7) for _ in range(4)] == [SOLVE["dense"], VOTE, SCALE, None]
    assert [ahead.claim_next() for _ in range(3)] == [SEARCH, SOLVE["sparse"], None]


def test_most_recorded_variants_still_exist():
    # A variant that is gone costs only a guess, so one changed signature need not fail this.
    recorded = set(json.loads(forecast.FILE.read_text().partition("\n")[0]))
    gone = recorded - set(map(forecast.label, declared.declarations()))
    assert len(gone) < len(recorded) / 5, "Run `python -m tests.typical_uses`."
