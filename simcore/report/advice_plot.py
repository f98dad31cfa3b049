"""The plot of `advise`: accuracy against popularity for all candidates, and against the mean rank for the finalists."""

from collections.abc import Sequence
from pathlib import Path

from simcore.data.table import Row
from simcore.report.plot_style import GREY, label_points, new_figure, render, series_style, use_log_scale, use_style
from simcore.runtime.outputs import write_error

_ROLES = ("contender", "pick", "baseline")


def write_advice_plot(rows: Sequence[Row], length: int, path: Path, kind: str) -> None:
    """Draw the rows that `advise` returns, and write the plot as a png, pdf or svg file."""
    searched = [row for row in rows if row["search_ndcg"]]
    ranked = [row for row in rows if row["mean_rank"] is not None]

    def points(chosen: Sequence[Row], x: str, y: str) -> tuple[list[float], list[float]]:
        return [row[x] for row in chosen if row[x] is not None], [row[y] for row in chosen if row[x] is not None]

    with use_style():
        plot = new_figure(11, 6)
        left, right = plot.subplots(1, 2)
        left.set(title="The search", xlabel="mean number of users of a listed object", ylabel=f"NDCG at {length}")
        right.set(title="The final round", xlabel="mean rank (lower is more stable)", ylabel=f"NDCG at {length}")
        left.plot(*points(searched, "search_popularity", "search_ndcg"), ".", color=GREY, label="candidate")
        for number, role in enumerate(_ROLES):
            members = [row for row in rows if row["role"] == role]
            style = series_style(number) | {"linestyle": "none"}
            left.plot(*points(members, "search_popularity", "search_ndcg"), **style)
            right.plot(*points(members, "mean_rank", "validation_ndcg"), label=role, **style)
        use_log_scale(right, "x", [row["mean_rank"] for row in ranked])
        for number, row in enumerate(ranked, 1):
            right.plot([], [], " ", label=f"{number}  {row['recommender']}")
        plot.legend(loc="outside lower center", fontsize=8, ncols=2)
        if ranked:
            numbers = map(str, range(1, len(ranked) + 1))
            label_points(right, list(zip(*points(ranked, "mean_rank", "validation_ndcg"), numbers, strict=True)))
        try:
            path.write_bytes(render(plot, kind))
        except OSError as error:
            raise write_error(path, error) from error
