"""What the writer of a format is given."""

from dataclasses import dataclass

from simcore.exports.pair_selection import Selection


@dataclass(frozen=True)
class Job:
    selection: Selection
    exact_ids: bool
    with_names: bool
    gzip: bool
    threads: int
