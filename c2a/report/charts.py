"""Charts as SVG text."""

import io
import warnings

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from c2a.report.results import Curves, Group

matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",  # the browser has fonts for every script
        "svg.hashsalt": "c2a",
        "text.parse_math": False,  # a $ in a name is text
        "font.size": 8,
        "font.family": "sans-serif",
        "legend.frameon": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
)
MOST_NAMED = 40  # classes on an axis
BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(buffer, format="svg", metadata={"Date": None}, bbox_inches="tight")
    return buffer.getvalue()


def curve_chart(curves: Curves, quantity: str) -> bytes:
    figure = Figure(figsize=(3.4, 2.1))
    axes = figure.subplots()
    for name, points in curves.items():
        axes.plot(*zip(*points, strict=True), label=name, linewidth=1)
    axes.set(xlabel="step", ylabel=quantity, ylim=(0, None))
    axes.legend(**BESIDE)
    return svg(figure)


def share_chart(curves: Curves) -> bytes:
    domains = list(dict.fromkeys(name.split()[0] for name in curves))
    figure = Figure(figsize=(2.3 * len(domains), 2.1))
    for domain, axes in zip(
        domains, figure.subplots(1, len(domains), sharey=True, squeeze=False)[0], strict=True
    ):
        series = [points for name, points in curves.items() if name.split()[0] == domain]
        shares = [[share for _, share in points] for points in series]
        axes.stackplot([step for step, _ in series[0]], shares, colors=matplotlib.color_sequences["tab20"])
        axes.set(xlabel="step", title=f"cluster shares: {domain}", ylim=(0, 1))
    return svg(figure)


def shots_chart(groups: list[Group]) -> bytes:
    figure = Figure(figsize=(4.2, 2.8))
    axes = figure.subplots()
    for label in dict.fromkeys(group.label for group in groups if group.shots):
        own = sorted((group for group in groups if group.label == label), key=lambda group: group.shots)
        means, deviations, _ = zip(*filter(None, (group.score("miou") for group in own)), strict=True)
        errors = [deviation or 0 for deviation in deviations]
        axes.errorbar(
            [group.shots for group in own], means, errors, label=label, marker="o", markersize=3, capsize=2
        )
    counts = sorted({group.shots for group in groups} - {0})
    axes.set(xlabel="labelled images", ylabel="mIoU", xscale="log")
    axes.set_xticks(counts, list(map(str, counts)))
    axes.minorticks_off()
    axes.legend(**BESIDE)
    return svg(figure)


def label_chart(groups: list[Group]) -> bytes:
    """The share of each class in the source, the shots and the scored set."""
    result = max((group.first for group in groups), key=lambda each: len(each.labels))
    names, scores = result.run.model_dump(include={"source", "target"}), result.scores
    panels = {
        f"{names[head]}: {'shots' if head == 'target' else head}": each
        for head, each in result.labels.items()
    }
    for name, scored in {names["target"]: scores, **result.scored_tests}.items():
        panels[f"{name}: scored"] = dict(
            zip(scored["classes"], np.sum(scored["confusion"], 1).tolist(), strict=True)
        )
    rows = min(max(map(len, panels.values())), MOST_NAMED)
    figure = Figure(figsize=(2.7 * len(panels), 0.7 + 0.15 * rows), layout="constrained")
    for axes, (title, pixels) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        shares = 100 * np.array(list(pixels.values())) / max(sum(pixels.values()), 1)
        axes.barh(range(len(pixels)), shares, color="#4C78A8")
        axes.set_yticks(*named_ticks(list(pixels)))
        axes.set(title=title, xlabel="% of labelled pixels", ylim=(len(pixels) - 0.5, -0.5))
    return svg(figure)


def named_ticks(names: list[str]) -> tuple[range, list[str]]:
    step = -(-len(names) // MOST_NAMED)
    return range(0, len(names), step), [
        name if len(name) <= 24 else f"{name[:23]}…" for name in names[::step]
    ]


def matrix_chart(matrix: np.ndarray, classes: list[str], columns: list[str], heading: str) -> bytes:
    """Where each true class's pixels went."""
    counts = np.array(matrix)
    width, height = (1.2 + 0.13 * min(len(names), MOST_NAMED) for names in (columns, classes))
    figure = Figure(figsize=(width, height))
    axes = figure.subplots()
    axes.imshow(
        counts / counts.sum(1, keepdims=True).clip(min=1), cmap="Blues", vmin=0, vmax=1, interpolation="none"
    )
    axes.set_xticks(*named_ticks(columns), rotation=90)
    axes.set_yticks(*named_ticks(classes))
    axes.set(xlabel=heading, ylabel="true class")
    return svg(figure)
