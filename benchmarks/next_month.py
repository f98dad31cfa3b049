"""How the pick of `advise` does in the month after the data that it saw, beside tuned rivals, on Online Retail.

The lists are those of the printed command. The figure is NDCG@10 for the customers who had bought before. Each rival is
tuned on the month before.
"""

import itertools
import shlex
from functools import partial

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse

import simcore
from benchmarks.advising import als_scores
from benchmarks.measuring import THREADS, publish, seconds, table, timed
from benchmarks.networks import SCRATCH, path_of, retail_log
from simcore.cli.main import run

LENGTH = 10
# The start of the month that tunes the rivals, and the start and the end of the month that judges.
MONTHS = {
    "June": ("2011-05-01", "2011-06-01", "2011-07-01"),
    "The last month": ("2011-10-09", "2011-11-09", "2011-12-10"),
}
_DISCOUNTS = 1 / np.log2(np.arange(LENGTH) + 2)


class Month:
    """The rows before a month, and what the returning customers buy in it."""

    def __init__(self, log, start, stop, with_repeats):
        self.past = log[log.timestamp < start]
        self.users, self.objects = pd.Index(self.past.user.unique()), pd.Index(self.past.item.unique())
        self._ages = (pd.Timestamp(start) - self.past.timestamp).dt.total_seconds().to_numpy() / 86_400
        self._cells = self.users.get_indexer(self.past.user), self.objects.get_indexer(self.past.item)
        self._barred = (self.rows().toarray() > 0) & (not with_repeats)
        bought = log[(log.timestamp >= start) & (log.timestamp < stop) & log.user.isin(self.users)]
        bought = bought.drop_duplicates(["user", "item"])
        users, objects = self.users.get_indexer(bought.user), self.objects.get_indexer(bought.item)
        is_wanted = (objects < 0) | ~self._barred[users, objects]
        self._counts = np.bincount(users[is_wanted], minlength=len(self.users))
        self._wanted = np.zeros((len(self.users), len(self.objects) + 1), bool)  # the last column pads short lists
        self._wanted[users[is_wanted & (objects >= 0)], objects[is_wanted & (objects >= 0)]] = True

    def rows(self, days=np.inf):
        """The sum of each pair's rows, which halve in so many days."""
        return scipy.sparse.csr_matrix((0.5 ** (self._ages / days), self._cells), dtype=np.float32)

    def links(self, days=np.inf):
        """The weight of each pair's latest row."""
        ages = pd.Series(self._ages).groupby(list(self._cells)).min()
        return scipy.sparse.csr_matrix((0.5 ** (ages.to_numpy() / days), tuple(ages.index.codes)), dtype=np.float32)

    def judge_lists(self, lists):
        tested = self._counts > 0
        gains = np.take_along_axis(self._wanted, lists, 1) @ _DISCOUNTS
        return float((gains[tested] / np.cumsum(_DISCOUNTS)[np.minimum(self._counts[tested], LENGTH) - 1]).mean())

    def judge_scores(self, scores):
        scores = np.where(self._barred, -np.inf, scores)
        best = np.argpartition(-scores, LENGTH, axis=1)[:, :LENGTH]
        return self.judge_lists(np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1), axis=1), 1))


def _bestsellers(month, days):
    return np.asarray(month.links(days).sum(axis=0))


def _item_knn(month, days, history_days, neighbors):
    links = month.links(days)
    gram = (links.T @ links).toarray()
    norms = np.sqrt(np.diag(gram)) + 1e-9
    cosines = gram / norms / norms[:, None] - np.eye(len(gram), dtype=np.float32)
    return month.links(history_days) @ (
        cosines * (cosines >= np.partition(cosines, -neighbors, axis=1)[:, [-neighbors]])
    )


def _ease(month, days, penalty):
    links = month.links(days)
    inverse = scipy.linalg.inv((links.T @ links).toarray() + penalty * np.eye(links.shape[1], dtype=np.float32))
    return month.links() @ (np.eye(len(inverse), dtype=np.float32) - inverse / np.diag(inverse))


def _als(month, factors, alpha):
    return als_scores(month.links(), factors, 30, alpha)


def _most_bought(month, days):
    return month.rows(days).toarray() + 1e-6 * _bestsellers(month, 7)


_RIVALS = {
    "Recent bestsellers": (_bestsellers, [(3, 7, 14, 30)]),
    "ALS": (_als, [(32, 128), (1, 4)]),
    "ItemKNN, decayed": (_item_knn, [(15, 45, 120), (60, np.inf), (50, 200)]),
    "EASE, decayed": (_ease, [(30, 90, 240), (50, 200)]),
}


def _tune(scores_of, grid, before, month):
    best = max(itertools.product(*grid), key=lambda settings: before.judge_scores(scores_of(before, *settings)))
    return month.judge_scores(scores_of(month, *best))


def _follow_advice(month, with_repeats):
    """The pick, the seconds that `advise` took, and the NDCG of its command's lists."""
    path, output = SCRATCH / "past.parquet", SCRATCH / "lists.parquet"
    month.past.to_parquet(path, index=False)
    taken, rows = timed(partial(simcore.advise, path, length=LENGTH, include_seen=with_repeats, threads=THREADS))
    assert run([*shlex.split(rows[0]["command"])[1:], f"--output={output}", "--force", "--reasons=0"]) == 0
    listed, lists = pd.read_parquet(output), np.full((len(month.users), LENGTH), -1)
    lists[month.users.get_indexer(listed.user), listed["rank"] - 1] = month.objects.get_indexer(listed.object)
    return rows[0], taken, month.judge_lists(lists)


def next_month():
    simcore.advise(path_of("MovieLens small"), "jac,ease", threads=THREADS)  # so that nothing is compiled on the clock
    log = retail_log().rename(columns={"CustomerID": "user", "StockCode": "item", "InvoiceDate": "timestamp"})
    log = log[["user", "item", "timestamp"]].astype({"user": int})
    for with_repeats, rivals in ((False, _RIVALS), (True, {"Own most bought": (_most_bought, [(60, 200, np.inf)])})):
        rows = []
        for name, (earlier, start, stop) in MONTHS.items():
            before, month = Month(log, earlier, start, with_repeats), Month(log, start, stop, with_repeats)
            pick, taken, ndcg = _follow_advice(month, with_repeats)
            theirs = [_tune(*rival, before, month) for rival in rivals.values()]
            figures = (f"{each:.3f}" for each in (pick["returning_ndcg"], ndcg, *theirs))
            rows.append([name, *figures, f"{ndcg / max(theirs):.2f}", seconds(taken), f"`{pick['recommender']}`"])
        header = ["Month", "Promised", "The pick", *rivals, "Over the best", "Time", "Pick"]
        publish("next-month-repeats" if with_repeats else "next-month", table(header, rows))
