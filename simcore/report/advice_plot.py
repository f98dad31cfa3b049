"""Precision against ⟨R⟩ for every candidate, with the Pareto front."""

from pathlib import Path

from simcore.data.averages import Row
from simcore.report.plot_style import GREY, label_points, logarithmic, look, new_figure, rendered, styled
from simcore.runtime.atomic_writes import write_failure


def _name(row: Row) -> str:
    shrinkage = f" h={row['shrinkage']:g}" if row["shrinkage"] else ""
    power = f" power={row['power']:g}" if row["power"] != 1 else ""
    return row["measure"] + shrinkage + power + (f" top-n-{row['filter']}" if row["top_n"] else "")


def write_advice_figure(rows: list[Row], length: int, path: Path, kind: str) -> None:
    rows = [row for row in rows if row["validation_mean_rank"] is not None]

    def places(chosen: list[Row]) -> tuple[list[float], list[float]]:
        return [row["validation_mean_rank"] for row in chosen], [row["validation_precision"] for row in chosen]

    with styled():
        figure = new_figure(10, 6)
        axes = figure.add_subplot(
            xlabel="mean rank ⟨R⟩ (lower is more stable)", ylabel=f"validation precision at {length}"
        )
        axes.plot(*places(rows), ".", color=GREY, label="candidate")
        axes.plot(
            *places([row for row in rows if row["pareto"]]),
            drawstyle="steps-post",
            label="Pareto front",
            **look(0),
        )
        baselines = [row for row in rows if row["tested"] and not row["pareto"]]
        axes.plot(*places(baselines), linestyle="none", label="baseline", **look(2))
        axes.plot(
            *places([row for row in rows if row["pick"]]),
            "*",
            color=look(1)["color"],
            markersize=14,
            label="pick",
        )
        logarithmic(axes, "x", places(rows)[0])
        named = [row for row in rows if row["tested"]]
        # The weakest candidates would squeeze the front into a line.
        low, high = min(places(named)[1]), max(places(rows)[1])
        margin = 0.15 * (high - low) or 0.1 * high
        axes.set_ylim(low - 2 * margin, high + margin)
        hidden = sum(precision < low - 2 * margin for precision in places(rows)[1])
        axes.set_title(f"{hidden} weaker candidates lie below" if hidden else "", loc="right", fontsize=8)
        for number, row in enumerate(named, 1):
            axes.plot([], [], " ", label=f"{number}  {_name(row)}")
        figure.legend(loc="outside right upper", fontsize=8)
        label_points(axes, list(zip(*places(named), map(str, range(1, len(named) + 1)), strict=True)))
        try:
            path.write_bytes(rendered(figure, kind))
        except OSError as error:
            raise write_failure(path, error) from error
