"""Measures and numbers as a reader would say them."""

from collections.abc import Iterable, Sequence

from simcore.catalog.formulas import CATALOGUE
from simcore.data.table import Row
from simcore.study.neighbor_lists import EXPECTED

_COLUMNS = (
    *("rho", "rho_noise", "mu", "sigma", "cluster", "rho_reshuffled", "rho_random"),
    *("recurrence", "recurrence_reshuffled", "recurrence_noise", "mean_rank", "mean_rank_error", "overlap"),
)


def called(key: str) -> str:
    """As in "Jaccard (jac)"."""
    plain = key.removesuffix(EXPECTED)
    measure = CATALOGUE.get(plain.partition(":")[0])
    if plain != key:
        return f"{plain}, ranked by expected score"
    return f"{measure.title} ({key})" if measure and measure.title != key else key


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def keys_of(rows: Iterable[Row]) -> str:
    return listed(row["measure"] for row in rows)


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{share:z.1%}" if abs(share) < 0.0995 and share else f"{share:z.0%}"


def rounded(value: float | None, spread: float | None = None) -> str:
    if value is None or isinstance(value, int):
        return "-" if value is None else f"{value:,}"
    digits = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2 if abs(value) >= 1 else 3
    return f"{value:z.{digits}f}" + ("" if spread is None else f" ±{spread:.{digits}f}")


def degree_range(row: Row) -> str:
    least, most = row["least_degree"], row["most_degree"]
    return f"{least:,}" if least == most else f"{least:,}-{most:,}"


def measure_table(rows: Sequence[Row]) -> tuple[list[dict[str, str]], list[str]]:
    """The measures as ranked, and the notes that go under them."""
    columns = [name for name in _COLUMNS if name in rows[0] and (name != "mean_rank_error" or rows[0][name])]
    with_spread = ("rho", "rho_noise", "mean_rank")
    shown = [
        {"measure": row["measure"]}
        | {name: rounded(row[name], row.get(f"{name}_sd") if name in with_spread else None) for name in columns}
        for row in rows
    ]
    notes = [
        f"{row['measure']} is normalised as (s + 1) / (mean + 1), "
        "so its mu and sigma are not comparable with the others'."
        for row in rows
        if not row["comparable"]
    ]
    for reason in dict.fromkeys(row["reason"] for row in rows if row["reason"]):
        notes.append(f"Missing for {keys_of(row for row in rows if row['reason'] == reason)}: {reason}.")
    if "users" in rows[0]:
        counts = [row[f"users_listed_{side}"] for row in rows for side in ("first", "second")]
        notes.append(
            f"mean_rank: {rows[0]['users']:,.0f} users with links in both samples; "
            f"{min(counts):,.0f} to {max(counts):,.0f} had a list."
        )
    return shown, notes
