"""Which columns of an edge list hold the user, the object, the rating and the time."""

import re
from typing import NamedTuple, NoReturn

from simcore.errors import InputError, short_repr, suggest_nearest
from simcore.log import log
from simcore.options.read_options import ReadOptions, is_none
from simcore.readers.cells import is_date, is_flag, is_mostly, is_number, is_time
from simcore.readers.headers import Heading
from simcore.readers.labels import (
    cannot_be_rating,
    find_role,
    find_roles,
    is_link_end,
    is_remark,
    is_row_number,
    is_timestamp,
    may_count_time,
    may_name_rating,
    names_outcome,
)

ROLES = ("user", "object", "rating", "time")
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")
_OTHER_LAYOUTS = (
    "Otherwise give --format=table (labelled rows and columns), --format=matrix (numbers only), "
    "--format=baskets (a list of objects a line) or --format=adjacency (a user, then its objects)."
)


class Columns(NamedTuple):
    of_role: dict[str, int]
    """The column of each role that has one, counted from 0."""
    rating_in_doubt: bool
    """The rating is a column of zeros and ones under an unfamiliar label. Only the whole input can tell what it is."""


def choose_columns(heading: Heading, name: str, options: ReadOptions) -> Columns:
    """Give each role its column: by option, else by label, else by position and content."""
    if heading.width < 2:
        raise InputError(
            f"{name} has one column only, starting {short_repr(heading.cells(0)[0])}. A link needs a user and "
            "an object: name the --delimiter, or give --format=baskets."
        )
    choice = _Choice(heading, name, options)
    choice.take_given()
    choice.refuse_zeros_and_ones()
    if heading.labels:
        choice.take_familiar(heading.labels)
    choice.refuse_table()
    if heading.labels and options.rating is None:
        choice.take_outcome(heading.labels)
    choice.take_ids_by_position()
    choice.refuse_sparse_ids()
    choice.take_rest_by_content()
    declined = [role for role in ("rating", "time") if is_none(getattr(options, role))]
    of_role = {role: choice.taken[role] for role in ROLES if role in choice.taken and role not in declined}
    return Columns(of_role, choice.rating_in_doubt)


def note_unread_ratings(name: str, labels: list[str]) -> None:
    log.warning(f"{name}: no ratings were read. If they are in {_listed(labels)}, give --rating.")


def find_column(heading: Heading, name: str, role: str, typed: str | int) -> int:
    labels = heading.labels or []
    text = str(typed).strip()
    matches = [n for n, label in enumerate(labels) if label == text]
    matches = matches or [
        n for n, label in enumerate(labels) if label.lstrip("#% ").lower() == text.lstrip("#% ").lower()
    ]
    if len(matches) > 1:
        raise InputError(f"{name} has {len(matches)} columns named {text!r}. Give --{role} as a number.")
    if matches:
        return matches[0]
    if text.isdecimal() and len(text) < 10 and 1 <= int(text) <= heading.width:
        return int(text) - 1
    known = f"Its columns are {_listed(labels)}" if labels else "It has no header"
    raise InputError(
        f"{name} has no column {text!r} for --{role}. {known}; "
        f"numbers run from 1 to {heading.width}.{suggest_nearest(text, labels)}"
    )


def _listed(labels: list[str]) -> str:
    return ", ".join(map(short_repr, labels[:12])) + (" and more" if len(labels) > 12 else "")


class _Choice:
    """Each step fills the roles that the steps before left open."""

    def __init__(self, heading: Heading, name: str, options: ReadOptions) -> None:
        self.heading, self.name, self.options = heading, name, options
        self.taken: dict[str, int] = {}
        self.rating_in_doubt = False

    def free(self) -> list[int]:
        return [column for column in range(self.heading.width) if column not in self.taken.values()]

    def take_given(self) -> None:
        for role in ROLES:
            typed = getattr(self.options, role)
            if typed is None or (role in ("rating", "time") and is_none(typed)):
                continue
            column = find_column(self.heading, self.name, role, typed)
            for other, used in self.taken.items():
                if used == column:
                    raise InputError(
                        f"--{other} and --{role} both name {self.heading.column_label(column)}. Change one."
                    )
            self.taken[role] = column

    def take_familiar(self, labels: list[str]) -> None:
        found = {column: match for column in self.free() if (match := find_role(labels[column]))}
        if not self.has_source_and_target(labels):
            found = {column: match for column, match in found.items() if not is_link_end(labels[column])}
        for role in ROLES:
            ranks = {column: rank for column, (named, rank) in found.items() if named == role}
            if role == "time":
                sure = [n for n in ranks if is_timestamp(labels[n]) or is_mostly(is_time, self.heading.cells(n))]
                ranks = {n: ranks[n] for n in sure or [n for n in ranks if may_count_time(labels[n], labels)]}
            if role == "rating" and self.options.rating is None:
                for column in [n for n in ranks if is_mostly(is_time, self.heading.cells(n))]:
                    del ranks[column]
                    log.warning(
                        f"{self.name}: the column {short_repr(labels[column])} holds what look like times. "
                        "If they are ratings, name it with --rating."
                    )
            if role in self.taken or not ranks:
                continue
            # Any column of times will do, but a surer label for another role is not overruled.
            rivals = [n for n in ranks if role == "time" or ranks[n] == min(ranks.values())]
            full = self.heading.prefer_full(rivals)
            best = [column for column in full if ranks[column] == min(ranks[n] for n in full)]
            if role == "time":
                best = [max(best, key=self.heading.share_filled)]
            passed = [labels[n] for n in rivals if n not in full and ranks[n] <= ranks[best[0]]]
            if passed and not is_none(getattr(self.options, role)):
                log.warning(f"{self.name}: passed over {_listed(passed)} as mostly empty. To use it, give --{role}.")
            if len(best) == 1 or is_none(getattr(self.options, role)):
                self.taken[role] = best[0]
            elif role == "rating" or len(self.id_candidates()) > 2:
                self.refuse_rivals(role, best)

    def take_outcome(self, labels: list[str]) -> None:
        """Take zeros and ones under a label such as `clicked` as the rating."""
        outcomes = [n for n in self.free() if names_outcome(labels[n]) and self.heading.holds_flags(n)]
        if not outcomes or len(self.free()) <= len(self.missing_ids()):
            return
        if "rating" in self.taken:
            if find_role(labels[self.taken["rating"]]) == ("rating", 0):
                return
            outcomes.append(self.taken["rating"])
        if len(outcomes) > 1:
            self.refuse_rivals("rating", sorted(outcomes))
        self.taken["rating"] = outcomes[0]

    def refuse_rivals(self, role: str, columns: list[int]) -> NoReturn:
        rivals = _listed([self.heading.column_label(column) for column in columns])
        remedy = "--rating, or give --rating=none" if role == "rating" else "--user and --object"
        raise InputError(f"{self.name}: each of the columns {rivals} could hold the {role}. Choose with {remedy}.")

    def missing_ids(self) -> list[str]:
        return [role for role in ("user", "object") if role not in self.taken]

    def has_source_and_target(self, labels: list[str]) -> bool:
        """They are ids only as the first two columns that could be. Elsewhere `source` says where a row came from."""
        given = [self.taken[role] for role in ("user", "object") if role in self.taken]
        columns = sorted(given + [n for n in self.id_candidates() if not is_mostly(is_time, self.heading.cells(n))])
        ends = [labels[column] for column in columns[:2] if is_link_end(labels[column])]
        rivals = find_roles([labels[n] for n in columns[2:] if n not in given and not is_link_end(labels[n])])
        return find_roles(ends) == {"user", "object"} and not rivals and set(given) <= set(columns[:2])

    def id_candidates(self) -> list[int]:
        labels = self.heading.labels
        columns = [column for column in self.free() if any(self.heading.cells(column))]
        if not labels:
            return columns
        columns = [n for n in columns if (find_role(labels[n]) or ("", 0))[0] not in ("rating", "time")]
        named = [column for column in columns if not (is_row_number(labels[column]) or is_remark(labels[column]))]
        return named if len(named) >= len(self.missing_ids()) else columns

    def take_ids_by_position(self) -> None:
        missing = self.missing_ids()
        if not missing:
            return
        candidates = self.id_candidates()
        if self.heading.labels:
            candidates = [n for n in candidates if not is_mostly(is_date, self.heading.cells(n))]
        elif len(missing) == 2 and candidates[:2] != self.free()[:2]:
            self.refuse("one of its first two columns is empty")
        chosen, others = candidates[: len(missing)], candidates[len(missing) :]
        if len(chosen) < len(missing):
            self.refuse(f"no column with values is left for the {missing[-1]}")
        self.taken.update(zip(missing, chosen, strict=True))
        last_id = max(self.taken["user"], self.taken["object"])
        others = [column for column in others if not is_mostly(is_time, self.heading.cells(column))]
        if self.heading.labels:
            others = [column for column in others if not is_mostly(_FRACTION.fullmatch, self.heading.cells(column))]
            if all(map(self.heading.is_full, chosen)):
                others = [column for column in others if self.heading.is_full(column)]
        # Ids, then a rating, is the usual order; further columns do not cast doubt on that.
        rated_next = self.taken.get("rating") == last_id + 1 and self.heading.labels and last_id <= 2
        one_number = len(others) == 1 and others[0] > last_id and self.may_be_rating(others[0])
        declined = is_none(self.options.rating) and len(others) == 1
        if others and not (rated_next or declined or (one_number and "rating" not in self.taken)):
            self.refuse("it is unclear which columns hold the user and the object")
        for column in chosen:
            cells = self.heading.cells(column)
            called = self.heading.column_label(column)
            if (is_mostly(_FRACTION.fullmatch, cells) and not self.options.list_separator) or is_mostly(is_date, cells):
                lists = "If its cells are lists of ids, give --list-separator=comma. " * any("," in c for c in cells)
                self.refuse(f"{called} holds fractions or dates, which are unlike ids", lists + _OTHER_LAYOUTS)
            is_source = is_link_end(called) and find_roles([called]) == {"user"}
            if is_source and column > min(self.taken["user"], self.taken["object"]):
                self.refuse(f"{short_repr(called)} may only say where each row came from")

    def refuse_sparse_ids(self) -> None:
        """Stop where a guess would drop most rows for want of an id, and a full column could serve instead."""
        for role in ("user", "object"):
            column = self.taken[role]
            label = self.heading.column_label(column)
            if getattr(self.options, role) is not None or self.heading.is_full(column) or find_role(label) == (role, 0):
                continue
            rivals = [n for n in self.id_candidates() if not is_mostly(is_date, self.heading.cells(n))]
            if self.heading.labels and any(map(self.heading.is_full, rivals)):
                self.refuse(f"{short_repr(label)} is mostly empty, so another column may hold the {role}")

    def may_be_rating(self, column: int) -> bool:
        filled = [cell for cell in self.heading.cells(column) if cell]
        if not filled or self.heading.holds_flags(column):
            return True
        return is_mostly(is_number, filled) or (len(filled) == 2 and any(map(is_number, filled)))

    def take_rest_by_content(self) -> None:
        labels = self.heading.labels
        if "time" not in self.taken or (self.options.time is None and not self.heading.is_full(self.taken["time"])):
            # Among many labelled columns, a long number is as likely an id as a time.
            looks = is_date if labels and self.heading.width > 4 else is_time
            in_every_row = [n for n in self.free() if n < self.heading.width - self.heading.optional_cells]
            timed = [column for column in in_every_row if is_mostly(looks, self.heading.cells(column))]
            if "time" in self.taken:
                timed = [column for column in timed if self.heading.is_full(column)]
            if timed:
                self.taken["time"] = max(timed, key=self.heading.share_filled)
        if "rating" in self.taken or is_none(self.options.rating):
            return
        rest = [n for n in self.free() if not is_mostly(is_time, self.heading.cells(n))]
        rest = [n for n in rest if any(self.heading.cells(n))] or rest[:1]
        if labels:
            rest = [n for n in rest if not cannot_be_rating(labels[n]) and not find_role(labels[n])]
        rest = self.heading.prefer_full(rest)
        numeric = [column for column in rest if self.may_be_rating(column)]
        alone = len(rest) == len(numeric) == 1 and self.heading.width <= 5
        if alone and (not labels or may_name_rating(labels[rest[0]])):
            self.taken["rating"] = rest[0]
        elif len(rest) == 1 and self.heading.holds_flags(rest[0]):
            self.taken["rating"], self.rating_in_doubt = rest[0], True
        elif filled := [column for column in numeric if any(self.heading.cells(column))]:
            note_unread_ratings(self.name, [self.heading.column_label(column) for column in filled])

    def refuse_zeros_and_ones(self) -> None:
        """Before the names count: a column of a one-hot table may well be called `book`."""
        heading, labels = self.heading, self.heading.labels or []
        if self.taken or (is_mostly(find_role, labels) and find_roles(labels) >= {"user", "object"}):
            return
        if self.has_enough_rows() and all(is_flag(cell) for row in heading.sample for cell in row.cells if cell):
            self.refuse(
                "it looks like a matrix of zeros and ones", "If each column is an object, give --format=matrix."
            )

    def has_enough_rows(self) -> bool:
        return len(self.heading.sample) > (1 if self.heading.labels and self.heading.width > 2 else 4)

    def refuse_table(self) -> None:
        heading = self.heading
        if self.taken.keys() - {"user"} or self.options.user is not None:
            return
        columns = [column for column in range(1, heading.width) if not is_remark(heading.column_label(column))]
        body = [[row.cells[column] for column in columns] for row in heading.sample]
        first = heading.cells(0)
        binary = self.has_enough_rows() and all(is_flag(cell) for cells in body for cell in cells if cell)
        numeric = binary or all(is_number(cell) for cells in body[:50] for cell in cells if cell)
        distinct = len(set(first)) == len(first) > 1
        corner = (not first[0] or find_role(first[0])) and all(body[0]) and len(set(body[0])) == len(body[0])
        if len(columns) > 1 and numeric and distinct and (heading.labels or corner or binary):
            self.refuse(
                "it looks like a table with a row for each user and a column for each object",
                "For such a table give --format=table, or --format=matrix if the first column is an object too.",
            )

    def refuse(self, reason: str, otherwise: str = _OTHER_LAYOUTS) -> NoReturn:
        shown = self.heading.labels or self.heading.sample[0].cells
        raise InputError(
            f"{self.name}: {reason}. Its first row is {_listed(shown)}. For a list of links, name the "
            f"columns with --user and --object. {otherwise}"
        )
