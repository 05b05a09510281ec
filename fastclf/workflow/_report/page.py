"""A comparison as one HTML file: which model, at which threshold, why, and where it fails."""

import warnings
from collections.abc import Iterator

import numpy as np

from fastclf import __version__
from fastclf._tables.messages import listing
from fastclf.io._atomic import FilePath, replacing
from fastclf.workflow._compare.grids import settings_text
from fastclf.workflow._compare.scores import class_figures, metric_name
from fastclf.workflow._final.diagnostics import coverage
from fastclf.workflow._report import figures, html, text
from fastclf.workflow._report.background import Background
from fastclf.workflow._report.contents import Ranking
from fastclf.workflow._report.text import format_score

_MOST_CLASSES = 12  # In the table of the hardest.


def _which_model(result: Ranking) -> Iterator[str]:
    best, cells = result.best, text.ranking_cells(result)
    name = f"{best.name} with {settings_text(best.params)}" if best.params else best.name
    score = f"{metric_name(result.metric)} {format_score(getattr(best, result.metric))}"
    bounds = f" (95% interval {text.format_interval(best.interval)})" * bool(best.interval)
    yield html.tag("p", f"{name}: {score}{bounds}.", "answer")
    yield html.tag("p", " ".join(text.verdict(result) + text.parameters_text(result)))
    yield from (html.tag("p", f"{leak}.", "warning") for leak in result.leaks)
    yield html.table(cells, (1, len(cells[0]) - 1), result.models.index(best))
    yield html.tag("p", " ".join(text.legend(result)), "legend")
    yield html.side_by_side(figures.rivals(result))


def _threshold_table(result: Ranking) -> str:
    points, final = result.thresholds(), result._final
    cells = [["threshold", "recall", "false alarms", "rate", "precision"]]
    for point in points:
        precision = text.format_precision(point)
        figures = format_score(point.tpr), f"{point.fp:,.0f}", format_score(point.fpr), precision
        cells.append([repr(point.threshold), *figures])
    if final.goal and final.goal.by_cost:
        costs = ["cost", *(f"{point.cost:.4g}" for point in points)]
        cells = [[*row, cost] for row, cost in zip(cells, costs, strict=True)]
    chosen = next((i for i, p in enumerate(points) if p.threshold == final.threshold.value), None)
    caption = (
        f"On {len(final.predictions.rows):,} held-out rows. predict --threshold takes any of these."
    )
    return html.captioned("Thresholds", html.table(cells, chosen=chosen), caption)


def _coverage_table(result: Ranking) -> str:
    levels, cells = coverage(result._final), [["probability", "rows", "share", "accuracy"]]
    for least, rows, accuracy in levels:
        share = f"{rows / levels[-1].rows:.1%}"
        cells.append([f"≥ {least}" if least else "any", f"{rows:,}", share, format_score(accuracy)])
    caption = "The held-out rows whose predicted class has at least this probability."
    return html.captioned("Answering only when sure", html.table(cells), caption)


def _which_threshold(result: Ranking) -> Iterator[str]:
    final = result._final
    if final.task.positive is None:
        yield html.tag(
            "p",
            "A threshold needs two classes, which --positive or --negative makes. "
            "With more, doubtful rows can be set aside.",
        )
        yield html.side_by_side([_coverage_table(result), *figures.of_many_classes(result)])
        return
    if final.goal:
        (_, choice), *others = text.threshold_facts(final)
        yield html.tag("p", f"Threshold {choice}.", "answer") + html.facts(others)
        doubts = final.threshold.notes if others else []
        yield from (html.tag("p", f"{n[0].upper()}{n[1:]}.", "warning") for n in doubts)
    else:
        yield html.tag(
            "p",
            f"None was asked for, so the model follows its own rule. To set one on "
            f"p({final.data.positive}), give --max-fpr, --min-precision, --min-recall or costs.",
        )
    yield html.side_by_side([_threshold_table(result), *figures.of_two_classes(result)])


def _why(result: Ranking) -> Iterator[str]:
    if not (found := result.permutation_importance()):
        yield html.tag("p", "No split has enough classes to tell which columns matter.")
        return
    leading = [own.column for own in found[:3] if own.importance > own.deviation]
    answer = f"{result.best.name} leans most on {listing(leading)}."
    if not text.beats_baseline(result):
        answer = f"{result.best.name} may be guessing, so what it leans on may be noise."
    elif not leading:
        answer = "No one column clearly matters."
    yield html.tag("p", answer, "answer")
    lines = [
        f"Each column was shuffled among held-out rows, to see how far the "
        f"{metric_name(result.metric)} falls.",
        "Columns that stand in for each other both look less important than they are.",
    ]
    if len(found) < (total := result.data.n_features):
        lines.append(f"Of the {total:,} columns, the {len(found)} most promising were tried.")
    if len(found) > figures.MOST_DOTS:
        lines.append(f"The first {figures.MOST_DOTS} are shown.")
    yield html.tag("p", " ".join(lines))
    yield html.side_by_side([figures.importances(found, result.metric)])


def _class_table(result: Ranking) -> str:
    confusion = result._confusion
    found, sizes = class_figures(confusion), confusion.sum(axis=1)
    order = [code for code in np.argsort(found["recall"], kind="stable") if sizes[code]]
    errors = confusion * (1 - np.eye(len(confusion)))
    cells = [["class", "rows", "recall", "precision", "most taken for"]]
    for code in order[:_MOST_CLASSES]:
        rival = str(result.classes[errors[code].argmax()]) if errors[code].any() else "-"
        shares = (format_score(found[name][code]) for name in ("recall", "precision"))
        cells.append([str(result.classes[code]), f"{sizes[code]:,.0f}", *shares, rival])
    cells = [row[:-1] for row in cells] if len(confusion) == 2 else cells
    caption = "From the lowest recall" + f": {_MOST_CLASSES} of {len(order)}" * (
        len(order) > _MOST_CLASSES
    )
    return html.captioned("Classes", html.table(cells, (0, 4)), f"{caption}.")


def _failure_tables(result: Ranking) -> Iterator[str]:
    yield _class_table(result)
    if recalls := result.recall_by_label:
        caption = (
            "Of the rows with each label in the file, the share that is put on the right side."
        )
        yield html.captioned(
            "Original labels", html.table(text.label_cells(recalls), (0,)), caption
        )
    if mistakes := result.mistakes():
        rows = [[str(r), str(label), str(called), f"{p:.4f}"] for r, label, called, p in mistakes]
        body = html.table([["row", "label", "predicted", "probability"], *rows], (1, 2))
        file = "the test file" if len(result._final.test) else "the file"
        caption = (
            f"Rows are counted from 1, with any header line of {file}. A confident mistake is "
            "often a wrong label."
        )
        yield html.captioned("The most confident mistakes", body, caption)


def _where_it_fails(result: Ranking) -> Iterator[str]:
    confusion = result._confusion
    share = f"{1 - confusion.trace() / confusion.sum():.1%}"
    yield html.tag("p", f"{result.best.name} is wrong on {share} of the held-out rows.", "answer")
    yield html.side_by_side([figures.confusion(result), *_failure_tables(result)])


def _what_was_read(result: Ranking) -> Iterator[str]:
    notes = [note for note in result.data.notes + result.notes if note not in result.leaks]
    yield html.bullets(result.data.describe() + notes)


def _parts(result: Ranking) -> Iterator[str]:
    title = f"Classifiers for {result.data.name}"
    yield from (html.HEAD, html.tag("title", title), html.tag("h1", title))
    sections = {
        "Which model, and how sure?": _which_model,
        "At which threshold?": _which_threshold,
        "Why?": _why,
        "Where does it fail?": _where_it_fails,
        "What was read, and notes": _what_was_read,
    }
    for heading, section in sections.items():
        yield from (html.tag("h2", heading), *section(result))
    background = Background(result)
    for heading, pictures in (
        ("Tuning", background.tuning()),
        ("A look at the rows", background.geometry()),
    ):
        if listed := list(pictures):
            yield html.folded(heading, html.side_by_side(listed))
    yield html.tag("footer", f"Made by fastclf {__version__}.") + "</html>\n"


def write_report(result: Ranking, path: FilePath) -> None:
    """Write the page. If that fails, an earlier file stays as it was."""
    # The comparison has reported what these models warn of.
    with warnings.catch_warnings(action="ignore"):
        page = "\n".join(_parts(result))
    with replacing(path) as file:
        file.write(page.encode())
