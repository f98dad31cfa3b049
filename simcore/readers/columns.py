"""Which columns of an edge list hold the user, the object, the rating and the time.

An option decides first, then a familiar label, and then the position and the content of a column. Each step fills only
the roles that the steps before left open. Where two columns have an equal claim, the run stops.
"""

from typing import NoReturn

from simcore.errors import InputError, format_flag, short_repr, suggest_nearest
from simcore.log import log
from simcore.options.read_options import ReadOptions, is_none
from simcore.readers.cells import (
    ID_ROLES,
    ROLES,
    cannot_be_rating,
    find_role,
    find_roles,
    has_user_and_object_labels,
    is_date,
    is_flag,
    is_fraction,
    is_link_end,
    is_mostly,
    is_number,
    is_outcome_label,
    is_plainest_label,
    is_remark,
    is_row_number,
    is_time,
    is_timestamp,
    may_label_numeric_time,
    may_label_rating,
)
from simcore.readers.headers import Preview

_MAX_LISTED_LABELS = 12
_SAMPLED_ROWS = 50  # that are searched for text before a grid is taken for a table of numbers
_OTHER_LAYOUTS = (
    "Otherwise give --format=table (labelled rows and columns), --format=matrix (numbers only), "
    "--format=baskets (a list of objects a line) or --format=adjacency (a user, then its objects)."
)


def choose_columns(preview: Preview, name: str, options: ReadOptions) -> "ColumnChoice":
    """Give each role its column. `name` is what messages call the input."""
    if preview.width < 2:
        raise InputError(
            f"{name} has one column only, starting {short_repr(preview.cells(0)[0])}. A link needs a user and "
            "an object: name the --delimiter, or give --format=baskets."
        )
    choice = ColumnChoice(preview, name, options)
    choice.take_given()
    choice.refuse_matrix()
    choice.take_familiar()
    choice.refuse_table()
    choice.take_outcome()
    choice.take_ids_by_position()
    choice.refuse_sparse_ids()
    choice.take_time_by_content()
    choice.take_rating_by_content()
    choice.drop_declined_roles()
    return choice


class ColumnChoice:
    """The columns that have been given a role so far. Its steps stand in the order in which they are taken."""

    def __init__(self, preview: Preview, name: str, options: ReadOptions) -> None:
        self.preview = preview
        self.labels = preview.labels or []
        self.name = name
        self.options = options
        self.columns: dict[str, int] = {}
        """The column of each role that has one, counted from 0."""
        self.rating_in_doubt = False
        """The rating is zeros and ones under an unfamiliar label. Only the whole input can tell what it is."""

    def take_given(self) -> None:
        """Take the columns that options name."""
        for role in (*ROLES, *self.options.label_columns):
            typed = getattr(self.options, role)
            if typed is None or self._is_declined(role):
                continue
            column = find_column(self.preview, self.name, role.replace("_", "-"), typed)
            for other, used in self.columns.items():
                if used == column:
                    label = self.preview.column_label(column)
                    raise InputError(f"{format_flag(other)} and {format_flag(role)} both name {label}. Change one.")
            self.columns[role] = column

    def refuse_matrix(self) -> None:
        """Stop if all cells are 0 or 1. This goes before the labels: a one-hot column may well be called `book`."""
        if self.columns or (is_mostly(find_role, self.labels) and has_user_and_object_labels(self.labels)):
            return
        if self._is_binary([row.cells for row in self.preview.sample]):
            advice = "If each column is an object, give --format=matrix."
            self._refuse("it looks like a matrix of zeros and ones", advice)

    def take_familiar(self) -> None:
        """Take the columns with familiar labels."""
        if not self.labels:
            return
        ranks: dict[str, dict[int, int]] = {role: {} for role in ROLES}
        has_link_ends = self._has_source_and_target()
        for column in self._free_columns():
            match = find_role(self.labels[column])
            if match and (has_link_ends or not is_link_end(self.labels[column])):
                role, rank = match
                ranks[role][column] = rank
        for role in ROLES:
            claims = {column: ranks[role][column] for column in self._filter_by_content(role, list(ranks[role]))}
            if claims and role not in self.columns:
                self._take_best(role, claims)

    def _filter_by_content(self, role: str, columns: list[int]) -> list[int]:
        """Return those of the columns with a role's label whose content does not speak against it."""
        labels = self.labels
        if role == "time":
            sure = [column for column in columns if is_timestamp(labels[column]) or self._holds_times(column)]
            return sure or [column for column in columns if may_label_numeric_time(labels[column], labels)]
        if role == "rating" and self.options.rating is None:
            for column in filter(self._holds_times, columns):
                log.warning(
                    f"{self.name}: the column {short_repr(labels[column])} holds what look like times. "
                    "If they are ratings, name it with --rating."
                )
            return [column for column in columns if not self._holds_times(column)]
        return columns

    def _take_best(self, role: str, ranks: dict[int, int]) -> None:
        """Give a role to the column of the lowest rank, preferring a full column to a mostly empty one."""
        # Any column of times will do, but a surer label for another role is not overruled.
        rivals = [column for column in ranks if role == "time" or ranks[column] == min(ranks.values())]
        full = self.preview.prefer_full(rivals)
        best_rank = min(ranks[column] for column in full)
        best = [column for column in full if ranks[column] == best_rank]
        if role == "time":
            best = [max(best, key=self.preview.share_filled)]
        is_unwanted = is_none(getattr(self.options, role))
        passed = [self.labels[column] for column in rivals if column not in full and ranks[column] <= best_rank]
        if passed and not is_unwanted:
            log.warning(f"{self.name}: passed over {_format_labels(passed)} as mostly empty. To use it, give --{role}.")
        if len(best) == 1 or is_unwanted:
            self.columns[role] = best[0]
        elif role == "rating" or len(self._find_id_candidates()) > 2:
            self._refuse_rivals(role, best)

    def refuse_table(self) -> None:
        """Stop if distinct ids in the first column stand beside several columns of numbers."""
        preview = self.preview
        if self.columns.keys() - {"user"} or self.options.user is not None:
            return
        columns = [column for column in range(1, preview.width) if not is_remark(preview.column_label(column))]
        body = [[row.cells[column] for column in columns] for row in preview.sample]
        first = preview.cells(0)
        is_binary = self._is_binary(body)
        is_numeric = is_binary or all(is_number(cell) for cells in body[:_SAMPLED_ROWS] for cell in cells if cell)
        has_distinct_users = len(set(first)) == len(first) > 1
        # The first row may be a header of numbers, such as years.
        has_corner = (not first[0] or find_role(first[0])) and all(body[0]) and len(set(body[0])) == len(body[0])
        if len(columns) > 1 and is_numeric and has_distinct_users and (self.labels or has_corner or is_binary):
            self._refuse(
                "it looks like a table with a row for each user and a column for each object",
                "For such a table give --format=table, or --format=matrix if the first column is an object too.",
            )

    def take_outcome(self) -> None:
        """Take zeros and ones under a label such as `clicked` as the rating."""
        if not self.labels or self.options.rating is not None:
            return
        free = self._free_columns()
        outcomes = [column for column in free if is_outcome_label(self.labels[column])]
        outcomes = list(filter(self.preview.holds_flags, outcomes))
        if not outcomes or len(free) <= len(self._open_id_roles()):
            return
        if "rating" in self.columns:
            if is_plainest_label(self.labels[self.columns["rating"]], "rating"):
                return
            outcomes.append(self.columns["rating"])
        if len(outcomes) > 1:
            self._refuse_rivals("rating", sorted(outcomes))
        self.columns["rating"] = outcomes[0]

    def take_ids_by_position(self) -> None:
        """Take the first columns that could hold ids as the user and the object."""
        roles = self._open_id_roles()
        if not roles:
            return
        candidates = self._find_id_candidates()
        if self.labels:
            candidates = [column for column in candidates if not self.preview.holds_mostly(is_date, column)]
        elif len(roles) == 2 and candidates[:2] != self._free_columns()[:2]:
            self._refuse("one of its first two columns is empty")
        chosen, others = candidates[: len(roles)], candidates[len(roles) :]
        if len(chosen) < len(roles):
            self._refuse(f"no column with values is left for the {roles[-1]}")
        self.columns.update(zip(roles, chosen, strict=True))
        if self._could_hold_ids_too(others, chosen):
            self._refuse("it is unclear which columns hold the user and the object")
        for column in chosen:
            self._check_guessed_ids(column)

    def _could_hold_ids_too(self, others: list[int], chosen: list[int]) -> bool:
        """Return whether one of the other columns casts doubt on those that were chosen by position."""
        last_id = max(self.columns["user"], self.columns["object"])
        others = [column for column in others if not self._holds_times(column)]
        if self.labels:
            if last_id <= 2 and self.columns.get("rating") == last_id + 1:
                return False  # ids and then a rating is the usual order, whatever follows
            others = [column for column in others if not self.preview.holds_mostly(is_fraction, column)]
            if all(map(self.preview.is_full, chosen)):
                others = list(filter(self.preview.is_full, others))
        if len(others) != 1:
            return bool(others)
        is_rating = "rating" not in self.columns and others[0] > last_id and self._may_be_rating(others[0])
        return not (is_rating or self._is_declined("rating"))

    def _check_guessed_ids(self, column: int) -> None:
        cells = self.preview.cells(column)
        label = self.preview.column_label(column)
        if (is_mostly(is_fraction, cells) and not self.options.list_separator) or is_mostly(is_date, cells):
            advice = _OTHER_LAYOUTS
            if any("," in cell for cell in cells):
                advice = f"If its cells are lists of ids, give --list-separator=comma. {advice}"
            self._refuse(f"{label} holds fractions or dates, which are unlike ids", advice)
        is_source = is_link_end(label) and find_roles([label]) == {"user"}
        if is_source and column > min(self.columns["user"], self.columns["object"]):
            self._refuse(f"{short_repr(label)} may only say where each row came from")

    def refuse_sparse_ids(self) -> None:
        """Stop where a guess would drop most rows for want of an id, and a full column could serve instead."""
        preview = self.preview
        for role in ID_ROLES:
            column = self.columns[role]
            label = preview.column_label(column)
            if getattr(self.options, role) is not None or preview.is_full(column) or is_plainest_label(label, role):
                continue
            rivals = [rival for rival in self._find_id_candidates() if not preview.holds_mostly(is_date, rival)]
            if self.labels and any(map(preview.is_full, rivals)):
                self._refuse(f"{short_repr(label)} is mostly empty, so another column may hold the {role}")

    def take_time_by_content(self) -> None:
        """Take a column of times if none was found by its label, or only a mostly empty one."""
        preview = self.preview
        candidates = [column for column in self._free_columns() if column < preview.width - preview.optional_cells]
        if "time" in self.columns:
            if self.options.time is not None or preview.is_full(self.columns["time"]):
                return
            candidates = list(filter(preview.is_full, candidates))
        # Among many labelled columns, a long number is as likely an id as a time.
        test = is_date if self.labels and preview.width > len(ROLES) else is_time
        candidates = [column for column in candidates if preview.holds_mostly(test, column)]
        if candidates:
            self.columns["time"] = max(candidates, key=preview.share_filled)

    def take_rating_by_content(self) -> None:
        """Take the only column that is left as the rating, or note the columns of numbers that are left out."""
        if "rating" in self.columns or self._is_declined("rating"):
            return
        preview, labels = self.preview, self.labels
        rest = [column for column in self._free_columns() if not self._holds_times(column)]
        rest = [column for column in rest if any(preview.cells(column))] or rest[:1]
        if labels:
            rest = [column for column in rest if not (cannot_be_rating(labels[column]) or find_role(labels[column]))]
        rest = preview.prefer_full(rest)
        numeric = list(filter(self._may_be_rating, rest))
        is_alone = len(rest) == len(numeric) == 1 and preview.width <= len(ROLES) + 1
        if is_alone and (not labels or may_label_rating(labels[rest[0]])):
            self.columns["rating"] = rest[0]
        elif len(rest) == 1 and preview.holds_flags(rest[0]):
            self.columns["rating"] = rest[0]
            self.rating_in_doubt = True
        elif unread := [preview.column_label(column) for column in numeric if any(preview.cells(column))]:
            note_unread_ratings(self.name, unread)

    def drop_declined_roles(self) -> None:
        """Forget the columns of --rating=none and --time=none, which only had to be kept from the other roles."""
        kept = [
            role
            for role in (*ROLES, *self.options.label_columns)
            if role in self.columns and not self._is_declined(role)
        ]
        self.columns = {role: self.columns[role] for role in kept}

    def _is_declined(self, role: str) -> bool:
        return role in ("rating", "time") and is_none(getattr(self.options, role))

    def _free_columns(self) -> list[int]:
        return [column for column in range(self.preview.width) if column not in self.columns.values()]

    def _open_id_roles(self) -> list[str]:
        return [role for role in ID_ROLES if role not in self.columns]

    def _holds_times(self, column: int) -> bool:
        return self.preview.holds_mostly(is_time, column)

    def _is_binary(self, rows: list[list[str]]) -> bool:
        """Return whether all filled cells are 0 or 1, in too many rows for that to be chance."""
        min_rows = 2 if self.labels and self.preview.width > 2 else 5
        return len(rows) >= min_rows and all(is_flag(cell) for cells in rows for cell in cells if cell)

    def _may_be_rating(self, column: int) -> bool:
        filled = [cell for cell in self.preview.cells(column) if cell]
        if not filled or self.preview.holds_flags(column):
            return True
        return is_mostly(is_number, filled) or (len(filled) == 2 and any(map(is_number, filled)))

    def _find_id_candidates(self) -> list[int]:
        """Return the free columns that could hold ids. Row numbers and notes count only for want of others."""
        labels = self.labels
        columns = [column for column in self._free_columns() if any(self.preview.cells(column))]
        if not labels:
            return columns
        columns = [column for column in columns if not find_roles([labels[column]]) & {"rating", "time"}]
        named = [column for column in columns if not (is_row_number(labels[column]) or is_remark(labels[column]))]
        return named if len(named) >= len(self._open_id_roles()) else columns

    def _has_source_and_target(self) -> bool:
        """Return whether these are the first two columns of ids. Elsewhere `source` says where a row came from."""
        given = [self.columns[role] for role in ID_ROLES if role in self.columns]
        columns = sorted(given + [column for column in self._find_id_candidates() if not self._holds_times(column)])
        first = [self.labels[column] for column in columns[:2]]
        later = [self.labels[column] for column in columns[2:]]
        has_rival = any(find_role(label) and not is_link_end(label) for label in later)
        return (
            has_user_and_object_labels(list(filter(is_link_end, first)))
            and not has_rival
            and set(given) <= set(columns[:2])
        )

    def _refuse_rivals(self, role: str, columns: list[int]) -> NoReturn:
        rivals = _format_labels([self.preview.column_label(column) for column in columns])
        remedy = "--rating, or give --rating=none" if role == "rating" else "--user and --object"
        raise InputError(f"{self.name}: each of the columns {rivals} could hold the {role}. Choose with {remedy}.")

    def _refuse(self, reason: str, advice: str = _OTHER_LAYOUTS) -> NoReturn:
        shown = self.preview.labels or self.preview.sample[0].cells
        raise InputError(
            f"{self.name}: {reason}. Its first row is {_format_labels(shown)}. For a list of links, name the "
            f"columns with --user and --object. {advice}"
        )


def find_column(preview: Preview, name: str, role: str, typed: str | int) -> int:
    """Return the column, from 0, that the option for a role names by its label or by its number from 1."""
    labels = preview.labels or []
    text = str(typed).strip()
    matches = [column for column, label in enumerate(labels) if label == text]
    if not matches:
        bare = text.lstrip("#% ").lower()
        matches = [column for column, label in enumerate(labels) if label.lstrip("#% ").lower() == bare]
    if len(matches) > 1:
        raise InputError(f"{name} has {len(matches)} columns named {text!r}. Give --{role} as a number.")
    if matches:
        return matches[0]
    if text.isdecimal() and len(text) < 10 and 1 <= int(text) <= preview.width:
        return int(text) - 1
    known = f"Its columns are {_format_labels(labels)}" if labels else "It has no header"
    raise InputError(
        f"{name} has no column {text!r} for --{role}. {known}; "
        f"numbers run from 1 to {preview.width}.{suggest_nearest(text, labels)}"
    )


def note_unread_ratings(name: str, labels: list[str]) -> None:
    """Warn that these columns of numbers were not read as ratings."""
    log.warning(f"{name}: no ratings were read. If they are in {_format_labels(labels)}, give --rating.")


def _format_labels(labels: list[str]) -> str:
    text = ", ".join(map(short_repr, labels[:_MAX_LISTED_LABELS]))
    return f"{text} and more" if len(labels) > _MAX_LISTED_LABELS else text
