"""An evaluation as one self-contained HTML page."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from hullspot.core.metadata import ClassInfo
from hullspot.labels.scoring.evaluation import Evaluation
from hullspot.labels.scoring.review import Review
from hullspot.labels.scoring.tally import Curve
from hullspot.runtime.outputs.pages import page, svg_points

_PLOT_PX, _LEFT_PX, _TOP_PX = 200, 44, 8
_MOST_POINTS = 400
_STYLE = """
.plot text { font-size: 11px; fill: var(--dim) }
.plot path { stroke: var(--faint) }
.plot polyline { fill: none; stroke: var(--line); stroke-width: 2; stroke-linejoin: round }
.plot circle { fill: #e8590c; stroke: Canvas }
.plot + figcaption { font-size: 14px; padding-left: 44px }
.right { background: #2f9e4440 }
.wrong { background: #e0313140 }
"""


def report_page(title: str, result: Evaluation, review: Review) -> bytes:
    classes = [one for one in review.info.classes if one.name in result.counts]
    notes = [*(f"Not scored: {reason}." for reason in result.not_scored), *(f"Error: {one}" for one in result.failures)]
    legend = "Finds have solid pink boxes, and labels dashed yellow ones."
    parts = [
        f"<p>Mean AP50 {result.ap50:.3f}, on {result.images:,} images.</p>",
        _scores(result, classes),
        f"<p>{'<br>'.join(map(escape, notes))}</p>",
        "<h2>Precision and recall</h2><p>Upright boxes at IoU 0.5. The dot is the model's threshold.</p>",
        f'<div class="row">{"".join(_plot(result.curves[one.name], one) for one in classes)}</div>',
        "<h2>Confusions</h2><p>At the model's thresholds. Rows are labels, and columns are finds.</p>",
        _confusions(review, [one.name for one in classes]),
        f"<h2>Worst false alarms <small>{review.false_alarms.tally}</small></h2>",
        f"<p>Highest score first. {legend}</p>{review.false_alarms.html()}",
        f"<h2>Worst misses <small>{review.misses.tally}</small></h2>",
        f"<p>Furthest from being found first. {legend}</p>{review.misses.html()}",
    ]
    return page(title, "\n".join(parts), _STYLE)


def _scores(result: Evaluation, classes: Sequence[ClassInfo]) -> str:
    headings = ["class", "labels", "AP50", "AP50:95", *["oriented AP50"] * bool(result.oriented)]
    headings += ["threshold", "precision", "recall", "F1", "best F1", "at score"]
    rows = []
    for taught in classes:
        score, curve = result.upright[taught.name], result.curves[taught.name]
        oriented = f"{result.oriented[taught.name].ap50:.3f}" if taught.name in result.oriented else ""
        cells = [f"{result.counts[taught.name]:,}", f"{score.ap50:.3f}", f"{score.ap50_95:.3f}"]
        cells += [*[oriented] * bool(result.oriented), f"{taught.threshold:.2f}"]
        cells += [*(f"{value:.3f}" for value in curve.at(taught.threshold)), f"{curve.at(curve.best_score)[2]:.3f}"]
        rows.append((taught.name, "".join(f"<td>{cell}</td>" for cell in [*cells, f"{curve.best_score:.2f}"])))
    return _table(headings, rows)


def _confusions(review: Review, scored: list[str]) -> str:
    others = sorted({truth for truth, _ in review.confusions if truth is not None and truth not in scored})

    def cell(truth: str | None, name: str | None) -> str:
        if name is None and truth not in scored:
            return "<td></td>"
        count = review.confusions[truth, name]
        return f'<td class="{"right" if truth == name else "wrong"}">{count:,}</td>' if count else "<td>0</td>"

    rows = (
        (truth or "(no label)", "".join(cell(truth, name) for name in [*scored, None]))
        for truth in [*scored, *others, None]
    )
    return _table(["", *scored, "(missed)"], rows)


def _table(headings: Sequence[str], rows: Iterable[tuple[str, str]]) -> str:
    """Each row is a heading, and its cells as HTML."""
    head = "".join(f'<th scope="col">{escape(heading)}</th>' for heading in headings)
    body = "".join(f'<tr><th scope="row">{escape(heading)}</th>{cells}</tr>\n' for heading, cells in rows)
    return f'<div class="wide"><table><tr>{head}</tr>\n{body}</table></div>'


def _plot(curve: Curve, taught: ClassInfo) -> str:
    def placed(recall: np.ndarray | float, precision: np.ndarray | float) -> np.ndarray:
        return np.column_stack([recall, 1 - np.asarray(precision)]) * _PLOT_PX + (_LEFT_PX, _TOP_PX)

    # Only a hit moves the curve to the right, so the hits and the finds just before them give its whole shape.
    hits = np.flatnonzero(np.diff(curve.recall, prepend=0))
    hits = hits[np.linspace(0, len(hits) - 1, min(len(hits), _MOST_POINTS)).astype(int)]
    kept = np.unique([*hits, *np.maximum(hits - 1, 0), *range(len(curve.recall))[-1:]]).astype(int)
    precision, recall, _ = curve.at(taught.threshold)
    ((x, y),), bottom, middle = placed(recall, precision), _TOP_PX + _PLOT_PX, _PLOT_PX // 2
    grid = "".join(
        f'<path d="M{_LEFT_PX + step},{_TOP_PX}v{_PLOT_PX}M{_LEFT_PX},{bottom - step}h{_PLOT_PX}"/>'
        f'<text x="{_LEFT_PX + step}" y="{bottom + 14}" text-anchor="middle">{step / _PLOT_PX:g}</text>'
        f'<text x="{_LEFT_PX - 5}" y="{bottom - step + 4}" text-anchor="end">{step / _PLOT_PX:g}</text>'
        for step in range(0, _PLOT_PX + 1, _PLOT_PX // 5)
    )
    return (
        f'<figure><svg class="plot" role="img" width="{_LEFT_PX + _PLOT_PX + 12}" height="{bottom + 32}">{grid}'
        f'<text x="{_LEFT_PX + middle}" y="{bottom + 28}" text-anchor="middle">recall</text>'
        f'<text transform="translate(12 {_TOP_PX + middle}) rotate(-90)" text-anchor="middle">precision</text>'
        f'<polyline points="{svg_points(placed(curve.recall[kept], curve.precision[kept]))}"/>'
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5"/></svg><figcaption><b>{escape(taught.name)}</b></figcaption></figure>'
    )
