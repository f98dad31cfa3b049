"""The column names that are understood unaided."""

import re

# Within a role, a name of an earlier group wins over one of a later group.
FAMILIAR = {
    "user": (
        "user uid usr",
        "customer client member person visitor reviewer reader listener viewer buyer account "
        "session invoice order basket transaction playlist",
        "source src from",
    ),
    "object": (
        "item object iid",
        "movie film product artist book isbn asin song track album anime game article business venue sku stock",
        "target dst to",
    ),
    "rating": (
        "rating",
        "score weight star feedback grade",
        "count play playcount listen value strength frequency overall",
    ),
    "time": ("timestamp time datetime unixtime epoch ts", "date day when created updated"),
}
_RANKS = {
    word: (role, rank)
    for role, groups in FAMILIAR.items()
    for rank, group in enumerate(groups)
    for word in group.split()
}
_ID_ENDINGS = ("id", "idx", "index", "key", "no", "number", "code", "node")
_MONEY = re.compile(r"[(\[]([$€£¥]|USD|EUR|GBP)[)\]]")
_NAME_ENDINGS = ("name", "title")
_CALENDAR_WORDS = {"year", "month", "week", "weekday", "day", "hour", "minute", "yr", "dow"}
# These name the rating only where it is the one column left.
COUNT_WORDS = "n cnt freq quantity qty times visits views clicks purchases votes likes hits interactions abundance"
# These name the rating only above zeros and ones.
OUTCOME_WORDS = (
    "label y target outcome response truth relevant relevance positive present presence occurrence observed detected "
    "click clicked like liked purchase purchased bought converted conversion interaction interacted watched viewed"
)


def split_label(label: str) -> list[str]:
    """`userId`, `USER_ID` and `user_id:token` all give user, id."""
    bare = re.sub(r":(token|float)(_seq)?$|\(.*\)|\[.*\]", "", label)
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare).lower())


def find_role(label: str) -> tuple[str, int] | None:
    """The role that a label names, and a rank that is lower for a surer name."""
    if _MONEY.search(label):
        return None
    words = split_label(label)
    joined = "".join(words)
    for ending in ("", "s", *_ID_ENDINGS, "nodeid", *_NAME_ENDINGS):
        if joined.endswith(ending) and (found := _RANKS.get(joined.removesuffix(ending))):
            role, rank = found
            if role in ("user", "object") or ending in ("", "s"):
                return role, 2 * rank + (ending in _NAME_ENDINGS)
    if len(words) > 1:
        role, rank = _RANKS.get(words[-1]) or _RANKS.get(words[-1].removesuffix("s")) or ("", 0)
        if role == "time" or words[-1] == "at" or words[0] in ("date", "time", "timestamp"):
            return "time", 10
        if role == "rating" and (words[-1] not in ("value", "values") or find_roles(words[:-1]) == {"rating"}):
            return role, 10 + rank
    return None


def find_roles(labels: list[str]) -> set[str]:
    return {found[0] for found in map(find_role, labels) if found}


def is_row_number(label: str) -> bool:
    return "".join(split_label(label)) in ("", "id", "index", "row", "rowid", "no", "unnamed0", "indexlevel0")


def is_remark(label: str) -> bool:
    return "".join(split_label(label)).removesuffix("s") in ("note", "remark", "comment")


def is_link_end(label: str) -> bool:
    """`source` and `target`, which also have other meanings."""
    role, rank = find_role(label) or ("", 0)
    return role in ("user", "object") and rank >= 4


def is_date_part(label: str) -> bool:
    return not _CALENDAR_WORDS.isdisjoint(word.removesuffix("s") for word in split_label(label))


def is_timestamp(label: str) -> bool:
    words = split_label(label)
    return bool({"timestamp", "datetime", "unixtime", "epoch", "ts"} & {*words, "".join(words)})


def may_count_time(label: str, labels: list[str]) -> bool:
    """Whether small numbers below it are times. Not so for `day`, `watch_time`, or `date` beside `month`."""
    words = split_label(label)
    return not any(map(is_date_part, labels)) and (len(words) == 1 or words[-1] in ("date", "at"))


def may_name_rating(label: str) -> bool:
    """A count, a phrase with `rating`, or a label such as `V3` that a program made up and that says nothing."""
    words = split_label(label)
    made_up = re.fullmatch(r"(column|col|field|var|[vxfc])?\d+", "".join(words))
    return bool(made_up or {"rating", "preference", "num"} & set(words) or (words and words[-1] in COUNT_WORDS.split()))


def names_count(label: str) -> bool:
    return not {"quantity", "qty", "count", "cnt", "units"}.isdisjoint(split_label(label))


def names_opinion(label: str) -> bool:
    words = {word.removesuffix("s") for word in split_label(label)}
    return not names_count(label) and not words.isdisjoint({"rating", "score", "star", "feedback", "grade", "vote"})


def names_outcome(label: str) -> bool:
    """Return whether a label such as `clicked`, `is_click` or `y_true` says if a link exists."""
    words = [word for word in split_label(label) if word not in ("is", "has", "was", "true", "ground", "flag")]
    return bool(words) and set(words) <= set(OUTCOME_WORDS.split())


def cannot_be_rating(label: str) -> bool:
    return is_row_number(label) or split_label(label)[-1] in _ID_ENDINGS or is_date_part(label)
