"""Charts as SVG text."""

import io
import warnings

import matplotlib
from matplotlib.figure import Figure

from c2a.report.results import Curves

matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",  # the browser has fonts for every script
        "svg.hashsalt": "c2a",
        "text.parse_math": False,  # a $ in a name is text
        "font.size": 8,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
)


def svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(buffer, format="svg", metadata={"Date": None}, bbox_inches="tight")
    return buffer.getvalue()


def loss_chart(curves: Curves) -> bytes:
    figure = Figure(figsize=(3.6, 2.1))
    axes = figure.subplots()
    for name, points in curves.items():
        axes.plot(*zip(*points, strict=True), label=name, linewidth=1)
    axes.set(xlabel="step", ylabel="weighted loss")
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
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
