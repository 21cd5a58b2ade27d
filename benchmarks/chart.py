"""Draws the speed-ups as a bar chart."""

from matplotlib import rc_context
from matplotlib.figure import Figure


def draw(results, path):
    """`results` holds (label, times as fast, goal or None)."""
    labels, ratios, goals = zip(*reversed(results), strict=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}):
        figure = Figure(figsize=(8, 0.3 * len(labels) + 0.9), layout="constrained")
        axes = figure.subplots()
        axes.bar_label(axes.barh(labels, ratios, color="#9ec5e8"), fmt="%.1f", padding=4)
        marked = [(goal, label) for goal, label in zip(goals, labels, strict=True) if goal]
        axes.scatter(*zip(*marked, strict=True), marker="|", s=160, color="#12324f", label="goal")
        axes.axvline(1, color="grey", linewidth=0.8)
        axes.set_xlabel("times as fast as contexel 0.1.17 (records in brackets)")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, loc="lower right")
        figure.savefig(path, metadata={"Date": None})
