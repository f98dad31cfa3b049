# Made from the code by `python -m tools.api_files`. Edit the docstrings, not this file.
# mypy: disable-error-code="overload-overlap"
"""Similarity in bipartite networks, and whether it can be trusted.

Each name is imported when it is first used, so that no command pays for another's libraries.
"""

from collections.abc import Iterable
from collections.abc import Mapping
from collections.abc import Sequence
from datetime import date
from numpy.typing import NDArray
from scipy.sparse import csr_array
from simcore.api.compute import OneMeasure
from simcore.api.compute import SeveralMeasures
from simcore.api.verify import Verification
from simcore.catalog.specs import MeasureList
from simcore.data.id_entries import IdList
from simcore.data.network import Network as Network
from simcore.data.table import Table as Table
from simcore.errors import InputError as InputError
from simcore.errors import SimcoreError as SimcoreError
from simcore.options.read_options import Frame
from simcore.options.read_options import Groups
from simcore.recommender.lists import Recommendations
from simcore.report.communities import CommunityTable
from simcore.report.tables import ComparisonTable
from simcore.report.tables import StabilityTable
from simcore.result import Result as Result
from simcore.runtime.outputs import PathLike
from typing import Any
from typing import Literal
from typing import overload
import numpy as np
import os

__version__: str
__all__ = [
    'InputError', 'Network', 'Result', 'SimcoreError', 'Table', 'advise', 'communities', 'compare', 'compute',
    'evaluate', 'export', 'info', 'measures', 'neighbors', 'open', 'read', 'recommend', 'similarity', 'stability',
    'verify',
]

def advise(
    input: Any, measures: MeasureList = 'all,diffusion,ease', *, length: int = 50, filters: bool = False, seed: int = 0,
    sample_users: int | None = None, figure: PathLike | None = None, force: bool = False, scheduler: Any = None,
    split: Literal['auto', 'random', 'time'] = 'auto', test: Any = None, test_subset: bool | None = None,
    test_share: float = 0.1, include_seen: bool = False, memory: str | float | None = None, threads: int | None = None,
    engine: Literal['numba', 'numpy'] = 'numba', user: str | int | None = None, object: str | int | None = None,
    rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> Table:
    r"""Find which measure and settings give accurate recommendations that also stay stable.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        measures: The measures to search. The parameters of diffusion and ease are tuned, unless you set them.
        length: The length of the lists that you will show. Accuracy is NDCG at this length.
        filters: Also try the paper's two filters on the best settings.
        seed: The seed of the splits.
        sample_users: Score at most this many users at any stage, to finish sooner.
        figure: Plot the candidates in this .png, .pdf or .svg file.
        force: Replace the plot if it exists.
        scheduler: The address of a Dask scheduler to run on.
        split: Hold out links at random, or the latest rows; by default the latter, if the input has times.
        test: Hold out the links of this file, and train on INPUT.
        test_subset: Whether `test` marks links of INPUT, which then leave training; by default, if all of them are in it.
        test_share: The share of the links to hold out.
        include_seen: Let lists hold what the user already has, so that repeat purchases count.
        memory: Working memory beyond the network itself; by default 1GB a thread, up to half of the machine's.
        threads: Threads to use; by default, one for each core.
        engine: numpy is slower, and needs no Numba.
        user: The column of users, by name or by number from 1.
        object: The column of objects, by name or by number from 1.
        rating: The column of ratings, or none to read no ratings.
        time: The column of times, or none to read no times.
        format: A line is a link (as with auto), a labelled or bare matrix row, a basket, or a user and its objects.
        delimiter: What separates cells: tab, comma, semicolon, pipe, space or text.
        header: Whether the first row names the columns.
        skip_lines: How many lines stand above the header or the first row.
        skip_cells: How many cells stand before the objects of a basket or a user's list.
        list_separator: What separates several objects in one cell, or none for one id.
        missing: Texts that stand for an empty cell, such as NA,NULL; or none.
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark of the ratings.
        date_order: How to read 01/02/2024.
        sheet: The sheet of an xlsx workbook, by name or by number from 1.
        member: The file to read in a zip archive.
        transpose: Swap users and objects, which gives similarity between users.
        one_mode: Both ends of a link are nodes of one undirected network.
        since: Read only the rows from this date on, or of the last 30d or 8w.
        until: Read only the rows before this date.
        duplicates: For a repeated pair: take the latest or else the mean rating (as auto does, except for counts with negative entries), the sum, the largest, or refuse.
        min_rating: Drop links that are rated below this, or not rated.
        min_user_degree: Remove users with fewer links than this.
        min_object_degree: Remove objects with fewer links than this.
        max_user_degree: Remove users with more links than this, such as robots.
        names: A file of object ids and their display names; in Python also a data frame or a dict.
        name_column: The column of display names: in `names` or, without that, in the input.

    Returns:
        A row for each candidate and baseline, with its settings, its `role` and its figures. The first row is the
        `pick`. It has the `command` that gives its lists, the `compute_command` and the `request` that serve them,
        and `ndcg`, `coverage` and the rest on the test links.

    Example:
        simcore advise ratings.csv --length=10

        >>> simcore.advise("data/imports.csv", "sal,ease", length=10)[0]["command"]
    """

def communities(
    input: Any, folder: PathLike | None = None, measure: MeasureList = 'llr', *, top_k: int = 10,
    resolution: float | None = None, split: Literal['auto', 'users', 'time'] = 'auto', groups: Groups | None = None,
    seed: int = 0, force: bool = False, weighting: Literal['none', 'tfidf', 'bm25'] = 'none', shrinkage: float = 0.0,
    min_overlap: int = 0, min_score: float | None = None, memory: str | float | None = None, threads: int | None = None,
    engine: Literal['numba', 'numpy'] = 'numba', user: str | int | None = None, object: str | int | None = None,
    rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> CommunityTable:
    r"""Find communities of similar objects, and how stable each one is.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        folder: Where the tables, the graph, the map and report.html go. In Python, leave it out to write nothing.
        measure: The measure by which objects are joined to their neighbors.
        top_k: How many neighbors each object is joined to.
        resolution: Higher values give smaller communities; by default, the one that is most stable beyond chance.
        split: Whether stability is about new users or the next period; by default the latter, if there are times.
        groups: Keep each group of users in one half: a column of the input, or a file with a user and a group a line;
            in Python also a dict or a Series.
        seed: The seed of the splits, the clustering and the map.
        force: Replace earlier communities in the folder. Other content is never replaced.
        weighting: Replace the ratings by these weights, for the measures that use ratings.
        shrinkage: Damp pairs with few shared users: a pair with this many keeps half of its score.
        min_overlap: Score only pairs with at least this many shared users.
        min_score: Keep only scores of at least this.
        memory: Working memory beyond the network itself; by default 1GB a thread, up to half of the machine's.
        threads: Threads to use; by default, one for each core.
        engine: numpy is slower, and needs no Numba.
        user: The column of users, by name or by number from 1.
        object: The column of objects, by name or by number from 1.
        rating: The column of ratings, or none to read no ratings.
        time: The column of times, or none to read no times.
        format: A line is a link (as with auto), a labelled or bare matrix row, a basket, or a user and its objects.
        delimiter: What separates cells: tab, comma, semicolon, pipe, space or text.
        header: Whether the first row names the columns.
        skip_lines: How many lines stand above the header or the first row.
        skip_cells: How many cells stand before the objects of a basket or a user's list.
        list_separator: What separates several objects in one cell, or none for one id.
        missing: Texts that stand for an empty cell, such as NA,NULL; or none.
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark of the ratings.
        date_order: How to read 01/02/2024.
        sheet: The sheet of an xlsx workbook, by name or by number from 1.
        member: The file to read in a zip archive.
        transpose: Swap users and objects, which gives similarity between users.
        one_mode: Both ends of a link are nodes of one undirected network.
        since: Read only the rows from this date on, or of the last 30d or 8w.
        until: Read only the rows before this date.
        duplicates: For a repeated pair: take the latest or else the mean rating (as auto does, except for counts with negative entries), the sum, the largest, or refuse.
        min_rating: Drop links that are rated below this, or not rated.
        min_user_degree: Remove users with fewer links than this.
        min_object_degree: Remove objects with fewer links than this.
        max_user_degree: Remove users with more links than this, such as robots.
        names: A file of object ids and their display names; in Python also a data frame or a dict.
        name_column: The column of display names: in `names` or, without that, in the input.

    Returns:
        A row for each object, with its `community` and its `stability`. The table also has the `answer`, the
        `resolution`, the table `communities`, and `plot("map")`.

    Example:
        simcore communities baskets.csv communities/
        >>> found = simcore.communities("data/imports.csv")
        >>> real = [row["examples"] for row in found.communities if row["holds"]]
    """

def compare(
    a: Any, b: Any, measures: MeasureList = 'all', *, changes: PathLike | Literal[True] | None = None,
    force: bool = False, deals: int | None = None, objects: Literal['shared', 'paper', 'all'] = 'shared',
    ranking: bool = False, length: int = 50, sample_users: int | None = None, seed: int = 0,
    weighting: Literal['none', 'tfidf', 'bm25'] = 'none', shrinkage: float = 0.0, min_overlap: int = 0,
    min_score: float | None = None, memory: str | float | None = None, threads: int | None = None,
    engine: Literal['numba', 'numpy'] = 'numba', user: str | int | None = None, object: str | int | None = None,
    rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> ComparisonTable:
    r"""Find what changed between two inputs, such as two months or two sites, and what is only noise.

    Args:
        a: The first input.
        b: The second. Users and objects are matched by id, and users may be in both.
        measures: Names with commas between; one of your own is written FILE.py:FUNCTION.
        changes: A CSV file for the objects whose neighbors changed by more than noise. In Python, True writes none.
        force: Replace that file if it exists.
        deals: How many permutations of the users estimate the noise; by default from 1 to 10, by size. With 0, only
            mu, sigma and rho are given.
        objects: Compare the objects linked in both samples, those with the paper's mean, or all.
        ranking: Also measure how stable the recommendations are.
        length: The length of a list of recommendations.
        sample_users: Rank for this many users, drawn by the seed; by default, for all.
        seed: The seed of everything that is drawn.
        weighting: Replace the ratings by these weights, for the measures that use ratings.
        shrinkage: Damp pairs with few shared users: a pair with this many keeps half of its score.
        min_overlap: Score only pairs with at least this many shared users.
        min_score: Keep only scores of at least this.
        memory: Working memory beyond the network itself; by default 1GB a thread, up to half of the machine's.
        threads: Threads to use; by default, one for each core.
        engine: numpy is slower, and needs no Numba.
        user: The column of users, by name or by number from 1.
        object: The column of objects, by name or by number from 1.
        rating: The column of ratings, or none to read no ratings.
        time: The column of times, or none to read no times.
        format: A line is a link (as with auto), a labelled or bare matrix row, a basket, or a user and its objects.
        delimiter: What separates cells: tab, comma, semicolon, pipe, space or text.
        header: Whether the first row names the columns.
        skip_lines: How many lines stand above the header or the first row.
        skip_cells: How many cells stand before the objects of a basket or a user's list.
        list_separator: What separates several objects in one cell, or none for one id.
        missing: Texts that stand for an empty cell, such as NA,NULL; or none.
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark of the ratings.
        date_order: How to read 01/02/2024.
        sheet: The sheet of an xlsx workbook, by name or by number from 1.
        member: The file to read in a zip archive.
        transpose: Swap users and objects, which gives similarity between users.
        one_mode: Both ends of a link are nodes of one undirected network.
        since: Read only the rows from this date on, or of the last 30d or 8w.
        until: Read only the rows before this date.
        duplicates: For a repeated pair: take the latest or else the mean rating (as auto does, except for counts with negative entries), the sum, the largest, or refuse.
        min_rating: Drop links that are rated below this, or not rated.
        min_user_degree: Remove users with fewer links than this.
        min_object_degree: Remove objects with fewer links than this.
        max_user_degree: Remove users with more links than this, such as robots.
        names: A file of object ids and their display names; in Python also a data frame or a dict.
        name_column: The column of display names: in `names` or, without that, in the input.

    Returns:
        A row for each measure, by falling `rho`. `mu`, `sigma`, `rho` and `recurrence` each have a twin such as
        `rho_noise`, under random permutations of the users. The table's `changes` holds the changed objects.

    Example:
        simcore compare january.csv february.csv --measures=cn,jac,md --changes=changes.csv
        >>> found = simcore.compare("data/imports.csv", "data/imports.csv", "jac", changes=True)
        >>> len(found.changes)
        0
    """

@overload
def compute(
    input: Any, output: None = None, measures: MeasureList = 'all', *, force: bool = False, trust: bool = False,
    resamples: int = 0, trend: str | float | None = None, compression: Literal['none', 'gzip'] = 'none',
    scheduler: Any = None, top_k: int | None = None, rank_by: Literal['score', 'expected'] = 'score',
    fdr: float | None = None, split: Literal['auto', 'users', 'time'] = 'auto', groups: Groups | None = None,
    seed: int = 0, layout: Literal['sparse', 'dense'] = 'sparse', dtype: Literal['float32', 'float64'] = 'float32',
    max_size: str | float = '5GB', rows: IdList | None = None, rows_file: PathLike | None = None,
    columns: IdList | None = None, columns_file: PathLike | None = None, exclude: IdList | None = None,
    pairs: Any = None, weighting: Literal['none', 'tfidf', 'bm25'] = 'none', shrinkage: float = 0.0,
    min_overlap: int = 0, min_score: float | None = None, memory: str | float | None = None, threads: int | None = None,
    engine: Literal['numba', 'numpy'] = 'numba', user: str | int | None = None, object: str | int | None = None,
    rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> Result:
    r"""Compute how similar the objects are, into an HDF5 file.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        output: The result file. In Python, leave it out to get the result in memory.
        measures: Names with commas between; `simcore measures` lists them.
        force: Replace the output if it exists.
        trust: With top_k, say of each neighbor whether it would come back in a fresh sample, and whether it
            beats chance.
        resamples: How many ways of halving the users trust=True learns from; by default 1 to 128, by the network's
            size. It implies trust=True.
        trend: Store each object's trend, counted with this half-life, such as 7d. Recommendations then apply it.
        compression: none or gzip.
        scheduler: The address of a Dask scheduler to run on.
        top_k: Keep each row's k largest positive scores; by default, all scores.
        rank_by: With top_k, expected keeps the neighbors that would score best in a fresh sample.
        fdr: Keep only pairs that beat chance, at this false discovery rate, such as 0.05.
        split: Whether forecasts are about new users or the next period; by default the latter, if there are times.
        groups: Groups of users who are not independent, such as one customer's baskets: a column of the input, or a file with a user and a group a line; in Python also a dict or a Series.
        seed: The seed of the samples that trust=True and rank_by='expected' learn from.
        layout: dense holds every pair, zeros too.
        dtype: The precision of the scores.
        max_size: Refuse a result larger than this.
        rows: Compute only these objects' rows: ID,ID.
        rows_file: The same from a file, one id a line.
        columns: Allow only these objects as neighbors: ID,ID.
        columns_file: The same from a file, one id a line.
        exclude: Never list these objects as neighbors, such as the codes for postage: ID,ID.
        pairs: Score only the pairs in this file, two ids a line.
        weighting: Replace the ratings by these weights, for the measures that use ratings.
        shrinkage: Damp pairs with few shared users: a pair with this many keeps half of its score.
        min_overlap: Score only pairs with at least this many shared users.
        min_score: Keep only scores of at least this.
        memory: Working memory beyond the network itself; by default 1GB a thread, up to half of the machine's.
        threads: Threads to use; by default, one for each core.
        engine: numpy is slower, and needs no Numba.
        user: The column of users, by name or by number from 1.
        object: The column of objects, by name or by number from 1.
        rating: The column of ratings, or none to read no ratings.
        time: The column of times, or none to read no times.
        format: A line is a link (as with auto), a labelled or bare matrix row, a basket, or a user and its objects.
        delimiter: What separates cells: tab, comma, semicolon, pipe, space or text.
        header: Whether the first row names the columns.
        skip_lines: How many lines stand above the header or the first row.
        skip_cells: How many cells stand before the objects of a basket or a user's list.
        list_separator: What separates several objects in one cell, or none for one id.
        missing: Texts that stand for an empty cell, such as NA,NULL; or none.
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark of the ratings.
        date_order: How to read 01/02/2024.
        sheet: The sheet of an xlsx workbook, by name or by number from 1.
        member: The file to read in a zip archive.
        transpose: Swap users and objects, which gives similarity between users.
        one_mode: Both ends of a link are nodes of one undirected network.
        since: Read only the rows from this date on, or of the last 30d or 8w.
        until: Read only the rows before this date.
        duplicates: For a repeated pair: take the latest or else the mean rating (as auto does, except for counts with negative entries), the sum, the largest, or refuse.
        min_rating: Drop links that are rated below this, or not rated.
        min_user_degree: Remove users with fewer links than this.
        min_object_degree: Remove objects with fewer links than this.
        max_user_degree: Remove users with more links than this, such as robots.
        names: A file of object ids and their display names; in Python also a data frame or a dict.
        name_column: The column of display names: in `names` or, without that, in the input.

    Returns:
        Without `output`, the result in memory. Otherwise nothing.

    Example:
        simcore compute ratings.csv similar.h5 --measures=jac,cos --top-k=100 --trust
        >>> result = simcore.compute("data/imports.csv", measures="jac", top_k=10, trust=True)
        >>> confidence = result.matrix("jac@confidence")
    """

@overload
def compute(
    input: Any, output: PathLike, measures: MeasureList = 'all', *, force: bool = False, trust: bool = False,
    resamples: int = 0, trend: str | float | None = None, compression: Literal['none', 'gzip'] = 'none',
    scheduler: Any = None, top_k: int | None = None, rank_by: Literal['score', 'expected'] = 'score',
    fdr: float | None = None, split: Literal['auto', 'users', 'time'] = 'auto', groups: Groups | None = None,
    seed: int = 0, layout: Literal['sparse', 'dense'] = 'sparse', dtype: Literal['float32', 'float64'] = 'float32',
    max_size: str | float = '5GB', rows: IdList | None = None, rows_file: PathLike | None = None,
    columns: IdList | None = None, columns_file: PathLike | None = None, exclude: IdList | None = None,
    pairs: Any = None, weighting: Literal['none', 'tfidf', 'bm25'] = 'none', shrinkage: float = 0.0,
    min_overlap: int = 0, min_score: float | None = None, memory: str | float | None = None, threads: int | None = None,
    engine: Literal['numba', 'numpy'] = 'numba', user: str | int | None = None, object: str | int | None = None,
    rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> None: ...

def evaluate(
    input: Any, measures: MeasureList = 'all', *, length: int = 50, fill: bool = False, repeats: int | None = None,
    exact: bool = False, sample_users: int | None = None, seed: int = 0,
    split: Literal['auto', 'random', 'time'] = 'auto', test: Any = None, test_subset: bool | None = None,
    test_share: float = 0.1, include_seen: bool = False, trend: str | float | None = None, trend_power: float = 1.0,
    history_half_life: str | float | None = None, repeat_weight: float = 0.0, top_k: int | None = None,
    filter: Literal['none', 'similarity', 'stability'] = 'none', top_n: int | None = None, power: float = 1.0,
    weighting: Literal['none', 'tfidf', 'bm25'] = 'none', shrinkage: float = 0.0, min_overlap: int = 0,
    min_score: float | None = None, memory: str | float | None = None, threads: int | None = None,
    engine: Literal['numba', 'numpy'] = 'numba', user: str | int | None = None, object: str | int | None = None,
    rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> Table:
    r"""Measure how well each measure's recommendations find held-out links, beside simple baselines.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        measures: Names with commas between; one of your own is written FILE.py:FUNCTION.
        length: The length of a list.
        fill: Complete short lists with the most popular objects, as `recommend` does. New users then get a list too.
        repeats: Average over this many random splits, each on all users; by default, from 1 to 5, by the input's size.
        exact: Score all users with a held-out link, in five repeats. On a large input that takes long.
        sample_users: Score only this many users, drawn by the seed; by default, as many as a budget of work allows.
        seed: The seed of the splits.
        split: Hold out links at random, or the latest rows; by default the latter, if the input has times.
        test: Hold out the links of this file, and train on INPUT.
        test_subset: Whether `test` marks links of INPUT, which then leave training; by default, if all of them are in it.
        test_share: The share of the links to hold out.
        include_seen: Let lists hold what the user already has, so that repeat purchases count.
        trend: Favour objects that are rising, counted with this half-life, such as 7d.
        trend_power: Multiply scores by the trend to this power.
        history_half_life: Let a user's older objects fade, by half in this time.
        repeat_weight: With include_seen=True, the share of a score that comes from the user's own purchases.
        top_k: Use only the k best neighbors of each of a user's objects.
        filter: Keep for each object only its n most similar, or most stable, sources.
        top_n: The n of `filter`; by default, a tenth of the objects.
        power: Add up the similarities to this power; 0.5 often steadies the lists.
        weighting: Replace the ratings by these weights, for the measures that use ratings.
        shrinkage: Damp pairs with few shared users: a pair with this many keeps half of its score.
        min_overlap: Score only pairs with at least this many shared users.
        min_score: Keep only scores of at least this.
        memory: Working memory beyond the network itself; by default 1GB a thread, up to half of the machine's.
        threads: Threads to use; by default, one for each core.
        engine: numpy is slower, and needs no Numba.
        user: The column of users, by name or by number from 1.
        object: The column of objects, by name or by number from 1.
        rating: The column of ratings, or none to read no ratings.
        time: The column of times, or none to read no times.
        format: A line is a link (as with auto), a labelled or bare matrix row, a basket, or a user and its objects.
        delimiter: What separates cells: tab, comma, semicolon, pipe, space or text.
        header: Whether the first row names the columns.
        skip_lines: How many lines stand above the header or the first row.
        skip_cells: How many cells stand before the objects of a basket or a user's list.
        list_separator: What separates several objects in one cell, or none for one id.
        missing: Texts that stand for an empty cell, such as NA,NULL; or none.
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark of the ratings.
        date_order: How to read 01/02/2024.
        sheet: The sheet of an xlsx workbook, by name or by number from 1.
        member: The file to read in a zip archive.
        transpose: Swap users and objects, which gives similarity between users.
        one_mode: Both ends of a link are nodes of one undirected network.
        since: Read only the rows from this date on, or of the last 30d or 8w.
        until: Read only the rows before this date.
        duplicates: For a repeated pair: take the latest or else the mean rating (as auto does, except for counts with negative entries), the sum, the largest, or refuse.
        min_rating: Drop links that are rated below this, or not rated.
        min_user_degree: Remove users with fewer links than this.
        min_object_degree: Remove objects with fewer links than this.
        max_user_degree: Remove users with more links than this, such as robots.
        names: A file of object ids and their display names; in Python also a data frame or a dict.
        name_column: The column of display names: in `names` or, without that, in the input.

    Returns:
        A row for each measure and baseline, the most precise first, with `precision`, `recall`, `user_recall`,
        `ndcg`, `ranking_score`, `coverage`, `diversity`, `popularity` and, for a one-mode network, `auc`.
        `ndcg_error` is the standard error of `ndcg`, and `returning_ndcg` and `new_ndcg` are those of the users with
        and without a training link. `ndcg_difference` is a row's NDCG less that of the first row, and
        `ndcg_difference_error` its standard error. `precision` and `user_recall` have the same five.

    Example:
        simcore evaluate ratings.csv --measures=cn,sal,md --min-rating=3 --length=20

        >>> rows = simcore.evaluate("data/imports.csv", "sal,md", length=10, repeats=2)
    """

def export(
    file: PathLike | Result, output: PathLike, *, measures: str | Sequence[str] | None = None, top_k: int | None = None,
    min_score: float | None = None, min_overlap: int | None = None, min_confidence: float | None = None,
    min_expected: float | None = None, min_low: float | None = None, max_log10_p: float | None = None,
    undirected: bool = False, with_names: bool = False, exact_ids: bool = False, threads: int | None = None,
    force: bool = False,
) -> None:
    r"""Write a result as a table, a matrix or a graph, for other tools.

    The cuts by confidence, expected and low need a result computed with trust=True; those by overlap and log10_p, one
    with trust=True or `fdr`.

    Args:
        file: A result made by `simcore compute`.
        output: The file to write. Its extension picks the format: .csv, .tsv, .parquet, .mtx, .npz or
            .graphml. Text formats may add .gz.
        measures: The measures to write, such as jac,md. By default, all that are stored. A .mtx or .npz
            file holds one.
        top_k: Keep each object's K best neighbors in each measure, among those that the other cuts leave.
        min_score: Keep scores of at least this.
        min_overlap: Keep pairs with at least this many shared users.
        min_confidence: Keep neighbors that are at least this likely, from 0 to 1, to come back in a fresh sample.
        min_expected: Keep neighbors whose expected score in a fresh sample is at least this.
        min_low: Keep neighbors that would score at least this in a fresh sample 19 times in 20.
        max_log10_p: Keep pairs whose log10 of the p-value is at most this: -3 is 1 in 1,000.
        undirected: Write each pair once, if either of its objects lists it. For symmetric measures.
        with_names: Write the display names as well as the ids.
        exact_ids: Write ids and names exactly as they are, even where a spreadsheet would run them as
            formulas.
        threads: Threads that format and compress text, at most 8; by default, one for each core.
        force: Replace the output if it exists.

    Returns:
        Nothing. The output appears whole or not at all.

    Example:
        simcore export result.h5 neighbors.csv --measures=jac,md --top-k=10

        >>> result = simcore.compute("data/imports.csv", measures="jac", top_k=10)
        >>> simcore.export(result, "graph.graphml", undirected=True)
    """

def info(
    file: PathLike | Result,
) -> dict[str, Any]:
    r"""Show what a result file holds and how it was made, with a paragraph of methods.

    Args:
        file: A result file; in Python also a `Result`.

    Returns:
        A dict with the file's name, size and format version, its `provenance` (the input and the options that made
        it), under `measures` a row for each matrix, and under `methods` a paragraph to paste into a paper.

    Example:
        simcore info similar.h5

        >>> result = simcore.compute("data/imports.csv", measures="jac", top_k=10)
        >>> print(simcore.info(result)["provenance"])
    """

def measures() -> Table:
    r"""List the measures, with their formulas.

    Returns:
        A `Table` with a row for each measure: `measure` (what to type), `name`, `formula`, `in_all` (whether "all"
        includes it), `needs_ratings`, `symmetric` (with the parameters shown) and `aliases`.

    Example:
        simcore measures

        >>> symmetric = [row["measure"] for row in simcore.measures() if row["symmetric"]]
    """

def neighbors(
    file: PathLike | Result, id: str | int, measure: str | None = None, *, top_k: int = 10,
    by: Literal['id', 'name'] | None = None,
) -> Table:
    r"""List the objects most similar to one object.

    Args:
        file: A result file; in Python also a `Result`.
        id: The object's id or display name.
        measure: By default jac or, if the file lacks it, the file's first measure.
        top_k: How many neighbors to list.
        by: Whether ID is an id or a name, where it could be either.

    Returns:
        A `Table` with a row for each neighbor, best first: its id, its name and its score, and whatever else the
        result holds about the pair.

    Example:
        simcore neighbors similar.h5 227 --measure=jac

        >>> result = simcore.compute("data/imports.csv", measures="jac", top_k=10)
        >>> frame = simcore.neighbors(result, "json", top_k=5).to_pandas()
    """

def open(
    file: PathLike,
) -> Result:
    r"""Open a result file for reading, best in a `with` statement.

    Args:
        file: A file that `compute` or `Result.save` wrote.

    Returns:
        A `Result` that reads from the file only what each query needs. Its `load` holds all of it in memory.

    Example:
        >>> simcore.compute("data/imports.csv", "similar.h5", "jac", top_k=10, force=True)
        >>> with simcore.open("similar.h5") as result:
        ...     matrix = result.matrix("jac")
    """

def read(
    source: Any, *, user: str | int | None = None, object: str | int | None = None, rating: str | int | None = None,
    time: str | int | None = None, format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto',
    delimiter: str | None = None, header: bool | None = None, skip_lines: int | None = None,
    skip_cells: int | None = None, list_separator: str | None = None, missing: str | None = None,
    encoding: str | None = None, decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> Network:
    r"""Read who has what, once, for any number of jobs. Every function that takes an input also takes the result.

    Args:
        source: A file, a folder, a pattern such as "logs/*.csv", a list of paths, or "-" for standard input; a
            pandas, Polars or Arrow table, or a `pyarrow.dataset`; a list of tuples, dicts or baskets; a SciPy or
            NumPy matrix of users x objects; an AnnData object; a NetworkX graph; or a `Network`.
        user: The column of users, by name or by number from 1.
        object: The column of objects, by name or by number from 1.
        rating: The column of ratings, or none to read no ratings.
        time: The column of times, or none to read no times.
        format: A line is a link (as with auto), a labelled or bare matrix row, a basket, or a user and its objects.
        delimiter: What separates cells: tab, comma, semicolon, pipe, space or text.
        header: Whether the first row names the columns.
        skip_lines: How many lines stand above the header or the first row.
        skip_cells: How many cells stand before the objects of a basket or a user's list.
        list_separator: What separates several objects in one cell, or none for one id.
        missing: Texts that stand for an empty cell, such as NA,NULL; or none.
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark of the ratings.
        date_order: How to read 01/02/2024.
        sheet: The sheet of an xlsx workbook, by name or by number from 1.
        member: The file to read in a zip archive.
        transpose: Swap users and objects, which gives similarity between users.
        one_mode: Both ends of a link are nodes of one undirected network.
        since: Read only the rows from this date on, or of the last 30d or 8w.
        until: Read only the rows before this date.
        duplicates: For a repeated pair: take the latest or else the mean rating (as auto does, except for counts with negative entries), the sum, the largest, or refuse.
        min_rating: Drop links that are rated below this, or not rated.
        min_user_degree: Remove users with fewer links than this.
        min_object_degree: Remove objects with fewer links than this.
        max_user_degree: Remove users with more links than this, such as robots.
        names: A file of object ids and their display names; in Python also a data frame or a dict.
        name_column: The column of display names: in `names` or, without that, in the input.

    Returns:
        The network: `users`, `objects`, `link_count`, and in `source` how it was read.

    Example:
        >>> simcore.read([("ann", "tea"), ("ann", "jam"), ("bob", "tea")])
        Network(2 users, 2 objects, 3 links)
    """

@overload
def recommend(
    input: Any, measure: MeasureList = 'md', *, output: None = None, users: IdList | None = None,
    users_file: PathLike | None = None, history: IdList | None = None, by: Literal['id', 'name'] | None = None,
    length: int = 50, reasons: int = 3, exclude: IdList | None = None, only: IdList | None = None,
    only_file: PathLike | None = None, include_seen: bool = False, fill: bool = False,
    result: PathLike | Result | None = None, exact_ids: bool = False, force: bool = False, seed: int = 0,
    scheduler: Any = None, trend: str | float | None = None, trend_power: float = 1.0,
    history_half_life: str | float | None = None, repeat_weight: float = 0.0, top_k: int | None = None,
    filter: Literal['none', 'similarity', 'stability'] = 'none', top_n: int | None = None, power: float = 1.0,
    weighting: Literal['none', 'tfidf', 'bm25'] = 'none', shrinkage: float = 0.0, min_overlap: int = 0,
    min_score: float | None = None, memory: str | float | None = None, threads: int | None = None,
    engine: Literal['numba', 'numpy'] = 'numba', user: str | int | None = None, object: str | int | None = None,
    rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> Recommendations:
    r"""Recommend to each user the objects most similar to those that the user has.

    Args:
        input: Who has what: an edge list or another file of docs/input.md. With `history`, it may be a result
            file (.h5).
        measure: The measure whose similarities are added up. With a result file that lacks md, by default
            jac or else its first. The baselines popularity, recent and history are taken too.
        users: Only these users: ID,ID. By default, all.
        users_file: The same from a file, one id a line.
        history: Recommend for someone new, who has these objects: ID,ID, or with weights ID=5,ID=0.5 (in Python,
            a dict). Put a name that holds a comma in double quotes.
        by: Whether objects are given by id or by name, where one could be either.
        length: The most objects in a list.
        reasons: How many of the user's objects to name as the reasons for each.
        exclude: Never recommend these objects: ID,ID.
        only: Recommend only among these objects: ID,ID. In Python, also True or False for each object.
        only_file: The same from a file, one id a line.
        include_seen: Let lists hold what the user already has, as for repeat purchases.
        fill: Complete a short list with the most popular objects or, with a trend, the recent bestsellers. They are
            marked in the column `filled`. A user who is not in the input then gets those too.
        result: Take the similarities from this result file, and only the histories from INPUT.
        output: Write to this .csv, .tsv or .parquet file.
        exact_ids: Write ids as they are, even where a spreadsheet would run them as formulas.
        force: Replace the output if it exists.
        seed: The seed of the split that filter='stability' makes.
        scheduler: The address of a Dask scheduler to run on.
        trend: Favour objects that are rising, counted with this half-life, such as 7d.
        trend_power: Multiply scores by the trend to this power.
        history_half_life: Let a user's older objects fade, by half in this time.
        repeat_weight: With include_seen=True, the share of a score that comes from the user's own purchases.
        top_k: Use only the k best neighbors of each of a user's objects.
        filter: Keep for each object only its n most similar, or most stable, sources.
        top_n: The n of `filter`; by default, a tenth of the objects.
        power: Add up the similarities to this power; 0.5 often steadies the lists.
        weighting: Replace the ratings by these weights, for the measures that use ratings.
        shrinkage: Damp pairs with few shared users: a pair with this many keeps half of its score.
        min_overlap: Score only pairs with at least this many shared users.
        min_score: Keep only scores of at least this.
        memory: Working memory beyond the network itself; by default 1GB a thread, up to half of the machine's.
        threads: Threads to use; by default, one for each core.
        engine: numpy is slower, and needs no Numba.
        user: The column of users, by name or by number from 1.
        object: The column of objects, by name or by number from 1.
        rating: The column of ratings, or none to read no ratings.
        time: The column of times, or none to read no times.
        format: A line is a link (as with auto), a labelled or bare matrix row, a basket, or a user and its objects.
        delimiter: What separates cells: tab, comma, semicolon, pipe, space or text.
        header: Whether the first row names the columns.
        skip_lines: How many lines stand above the header or the first row.
        skip_cells: How many cells stand before the objects of a basket or a user's list.
        list_separator: What separates several objects in one cell, or none for one id.
        missing: Texts that stand for an empty cell, such as NA,NULL; or none.
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark of the ratings.
        date_order: How to read 01/02/2024.
        sheet: The sheet of an xlsx workbook, by name or by number from 1.
        member: The file to read in a zip archive.
        transpose: Swap users and objects, which gives similarity between users.
        one_mode: Both ends of a link are nodes of one undirected network.
        since: Read only the rows from this date on, or of the last 30d or 8w.
        until: Read only the rows before this date.
        duplicates: For a repeated pair: take the latest or else the mean rating (as auto does, except for counts with negative entries), the sum, the largest, or refuse.
        min_rating: Drop links that are rated below this, or not rated.
        min_user_degree: Remove users with fewer links than this.
        min_object_degree: Remove objects with fewer links than this.
        max_user_degree: Remove users with more links than this, such as robots.
        names: A file of object ids and their display names; in Python also a data frame or a dict.
        name_column: The column of display names: in `names` or, without that, in the input.

    Returns:
        A sequence of rows with `user`, `rank`, `object`, `score` and `because`, which has `to_pandas` and
        `to_arrow`. With an output, None.

    Example:
        simcore recommend ratings.csv --measure=md --users=7,12 --length=10

        >>> lists = simcore.recommend("data/imports.csv", users="ssl.py", length=3)
        >>> lists = simcore.recommend("data/imports.csv", history={"socket": 2, "ssl": 1}, exclude="os", fill=True)
    """

@overload
def recommend(
    input: Any, measure: MeasureList = 'md', *, output: PathLike, users: IdList | None = None,
    users_file: PathLike | None = None, history: IdList | None = None, by: Literal['id', 'name'] | None = None,
    length: int = 50, reasons: int = 3, exclude: IdList | None = None, only: IdList | None = None,
    only_file: PathLike | None = None, include_seen: bool = False, fill: bool = False,
    result: PathLike | Result | None = None, exact_ids: bool = False, force: bool = False, seed: int = 0,
    scheduler: Any = None, trend: str | float | None = None, trend_power: float = 1.0,
    history_half_life: str | float | None = None, repeat_weight: float = 0.0, top_k: int | None = None,
    filter: Literal['none', 'similarity', 'stability'] = 'none', top_n: int | None = None, power: float = 1.0,
    weighting: Literal['none', 'tfidf', 'bm25'] = 'none', shrinkage: float = 0.0, min_overlap: int = 0,
    min_score: float | None = None, memory: str | float | None = None, threads: int | None = None,
    engine: Literal['numba', 'numpy'] = 'numba', user: str | int | None = None, object: str | int | None = None,
    rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> None: ...

@overload
def similarity(
    input: Any, measure: SeveralMeasures, *, top_k: int | None = None, rank_by: Literal['score', 'expected'] = 'score',
    fdr: float | None = None, split: Literal['auto', 'users', 'time'] = 'auto', groups: Groups | None = None,
    seed: int = 0, layout: Literal['sparse', 'dense'] = 'sparse', dtype: Literal['float32', 'float64'] = 'float32',
    max_size: str | float = '5GB', rows: IdList | None = None, rows_file: PathLike | None = None,
    columns: IdList | None = None, columns_file: PathLike | None = None, exclude: IdList | None = None,
    pairs: Any = None, weighting: Literal['none', 'tfidf', 'bm25'] = 'none', shrinkage: float = 0.0,
    min_overlap: int = 0, min_score: float | None = None, memory: str | float | None = None, threads: int | None = None,
    engine: Literal['numba', 'numpy'] = 'numba', user: str | int | None = None, object: str | int | None = None,
    rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> dict[str, Any]:
    r"""Compute how similar the objects are, as a SciPy or NumPy matrix.

    Args:
        input: A network, a users x objects matrix, or anything else that `simcore.read` takes.
        measure: A measure's name, your own function of c, k_a and k_b, or a list of these.
        top_k: Keep each row's k largest positive scores; by default, all scores.
        rank_by: With top_k, expected keeps the neighbors that would score best in a fresh sample.
        fdr: Keep only pairs that beat chance, at this false discovery rate, such as 0.05.
        split: Whether forecasts are about new users or the next period; by default the latter, if there are times.
        groups: Groups of users who are not independent, such as one customer's baskets: a column of the input, or a file with a user and a group a line; in Python also a dict or a Series.
        seed: The seed of the samples that trust=True and rank_by='expected' learn from.
        layout: dense holds every pair, zeros too.
        dtype: The precision of the scores.
        max_size: Refuse a result larger than this.
        rows: Compute only these objects' rows: ID,ID.
        rows_file: The same from a file, one id a line.
        columns: Allow only these objects as neighbors: ID,ID.
        columns_file: The same from a file, one id a line.
        exclude: Never list these objects as neighbors, such as the codes for postage: ID,ID.
        pairs: Score only the pairs in this file, two ids a line.
        weighting: Replace the ratings by these weights, for the measures that use ratings.
        shrinkage: Damp pairs with few shared users: a pair with this many keeps half of its score.
        min_overlap: Score only pairs with at least this many shared users.
        min_score: Keep only scores of at least this.
        memory: Working memory beyond the network itself; by default 1GB a thread, up to half of the machine's.
        threads: Threads to use; by default, one for each core.
        engine: numpy is slower, and needs no Numba.
        user: The column of users, by name or by number from 1.
        object: The column of objects, by name or by number from 1.
        rating: The column of ratings, or none to read no ratings.
        time: The column of times, or none to read no times.
        format: A line is a link (as with auto), a labelled or bare matrix row, a basket, or a user and its objects.
        delimiter: What separates cells: tab, comma, semicolon, pipe, space or text.
        header: Whether the first row names the columns.
        skip_lines: How many lines stand above the header or the first row.
        skip_cells: How many cells stand before the objects of a basket or a user's list.
        list_separator: What separates several objects in one cell, or none for one id.
        missing: Texts that stand for an empty cell, such as NA,NULL; or none.
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark of the ratings.
        date_order: How to read 01/02/2024.
        sheet: The sheet of an xlsx workbook, by name or by number from 1.
        member: The file to read in a zip archive.
        transpose: Swap users and objects, which gives similarity between users.
        one_mode: Both ends of a link are nodes of one undirected network.
        since: Read only the rows from this date on, or of the last 30d or 8w.
        until: Read only the rows before this date.
        duplicates: For a repeated pair: take the latest or else the mean rating (as auto does, except for counts with negative entries), the sum, the largest, or refuse.
        min_rating: Drop links that are rated below this, or not rated.
        min_user_degree: Remove users with fewer links than this.
        min_object_degree: Remove objects with fewer links than this.
        max_user_degree: Remove users with more links than this, such as robots.
        names: A file of object ids and their display names; in Python also a data frame or a dict.
        name_column: The column of display names: in `names` or, without that, in the input.

    Returns:
        A `scipy.sparse.csr_array`, objects x objects, or a NumPy array with `layout="dense"`. With `rows`, it has
        just those rows, in the order given. For several measures, or "all", a dict of such matrices, made in one pass.

    Example:
        >>> network = simcore.read("data/imports.csv")
        >>> matrix = simcore.similarity(network, "sal", top_k=10)  # row i is network.objects[i]
        >>> matrices = simcore.similarity(network, ["jac", "md"], top_k=10)
    """

@overload
def similarity(
    input: Any, measure: OneMeasure = 'jac', *, layout: Literal['sparse'] = 'sparse', top_k: int | None = None,
    rank_by: Literal['score', 'expected'] = 'score', fdr: float | None = None,
    split: Literal['auto', 'users', 'time'] = 'auto', groups: Groups | None = None, seed: int = 0,
    dtype: Literal['float32', 'float64'] = 'float32', max_size: str | float = '5GB', rows: IdList | None = None,
    rows_file: PathLike | None = None, columns: IdList | None = None, columns_file: PathLike | None = None,
    exclude: IdList | None = None, pairs: Any = None, weighting: Literal['none', 'tfidf', 'bm25'] = 'none',
    shrinkage: float = 0.0, min_overlap: int = 0, min_score: float | None = None, memory: str | float | None = None,
    threads: int | None = None, engine: Literal['numba', 'numpy'] = 'numba', user: str | int | None = None,
    object: str | int | None = None, rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> csr_array: ...

@overload
def similarity(
    input: Any, measure: OneMeasure = 'jac', *, layout: Literal['dense'], top_k: int | None = None,
    rank_by: Literal['score', 'expected'] = 'score', fdr: float | None = None,
    split: Literal['auto', 'users', 'time'] = 'auto', groups: Groups | None = None, seed: int = 0,
    dtype: Literal['float32', 'float64'] = 'float32', max_size: str | float = '5GB', rows: IdList | None = None,
    rows_file: PathLike | None = None, columns: IdList | None = None, columns_file: PathLike | None = None,
    exclude: IdList | None = None, pairs: Any = None, weighting: Literal['none', 'tfidf', 'bm25'] = 'none',
    shrinkage: float = 0.0, min_overlap: int = 0, min_score: float | None = None, memory: str | float | None = None,
    threads: int | None = None, engine: Literal['numba', 'numpy'] = 'numba', user: str | int | None = None,
    object: str | int | None = None, rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> NDArray[np.floating[Any]]: ...

@overload
def similarity(
    input: Any, measure: MeasureList = 'jac', *, top_k: int | None = None,
    rank_by: Literal['score', 'expected'] = 'score', fdr: float | None = None,
    split: Literal['auto', 'users', 'time'] = 'auto', groups: Groups | None = None, seed: int = 0,
    layout: Literal['sparse', 'dense'] = 'sparse', dtype: Literal['float32', 'float64'] = 'float32',
    max_size: str | float = '5GB', rows: IdList | None = None, rows_file: PathLike | None = None,
    columns: IdList | None = None, columns_file: PathLike | None = None, exclude: IdList | None = None,
    pairs: Any = None, weighting: Literal['none', 'tfidf', 'bm25'] = 'none', shrinkage: float = 0.0,
    min_overlap: int = 0, min_score: float | None = None, memory: str | float | None = None, threads: int | None = None,
    engine: Literal['numba', 'numpy'] = 'numba', user: str | int | None = None, object: str | int | None = None,
    rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> Any: ...

def stability(
    input: Any, folder: PathLike | None = None, measures: MeasureList = 'all', *, groups: Groups | None = None,
    force: bool = False, scheduler: Any = None, eta: str | float | Iterable[float] = '0.05,0.1,...,0.5',
    repeats: int | None = None, exact: bool = False, top_k: int = 10,
    split: Literal['random', 'users', 'time'] = 'random', null_models: Literal['largest', 'all', 'none'] = 'largest',
    filter_repeats: int = 2, objects: Literal['shared', 'paper', 'all'] = 'shared', ranking: bool = False,
    length: int = 50, sample_users: int | None = None, seed: int = 0,
    weighting: Literal['none', 'tfidf', 'bm25'] = 'none', shrinkage: float = 0.0, min_overlap: int = 0,
    min_score: float | None = None, memory: str | float | None = None, threads: int | None = None,
    engine: Literal['numba', 'numpy'] = 'numba', user: str | int | None = None, object: str | int | None = None,
    rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> StabilityTable:
    r"""Find which measure to trust on a network, for which objects, and whether there is enough data.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        folder: Where the tables, the plots and report.html go. In Python, leave it out to write nothing.
        measures: Names with commas between; one of your own is written FILE.py:FUNCTION.
        groups: Keep each group of users in one half, when neighbors are looked up again: a column of the input, or a
            file with a user and a group a line; in Python also a dict or a Series.
        force: Replace an earlier study in the folder. Other content is never replaced.
        scheduler: The address of a Dask scheduler to run on.
        eta: Each sample's share of the input, up to 0.5.
        repeats: Splits at each eta, each on all pairs; by default, as many as a small error needs.
        exact: Compare all pairs, in the paper's 20 repeats. On a large input that takes long.
        top_k: The length of the lists whose neighbors are looked up again.
        split: Split the links at random, or the users; or compare the earliest links with the latest.
        null_models: At which etas to measure rho on a reshuffled and on a random network too.
        filter_repeats: With ranking=True, how many splits also try the top-n filters; 0 for none.
        objects: Compare the objects linked in both samples, those with the paper's mean, or all.
        ranking: Also measure how stable the recommendations are.
        length: The length of a list of recommendations.
        sample_users: Rank for this many users, drawn by the seed; by default, for all.
        seed: The seed of everything that is drawn.
        weighting: Replace the ratings by these weights, for the measures that use ratings.
        shrinkage: Damp pairs with few shared users: a pair with this many keeps half of its score.
        min_overlap: Score only pairs with at least this many shared users.
        min_score: Keep only scores of at least this.
        memory: Working memory beyond the network itself; by default 1GB a thread, up to half of the machine's.
        threads: Threads to use; by default, one for each core.
        engine: numpy is slower, and needs no Numba.
        user: The column of users, by name or by number from 1.
        object: The column of objects, by name or by number from 1.
        rating: The column of ratings, or none to read no ratings.
        time: The column of times, or none to read no times.
        format: A line is a link (as with auto), a labelled or bare matrix row, a basket, or a user and its objects.
        delimiter: What separates cells: tab, comma, semicolon, pipe, space or text.
        header: Whether the first row names the columns.
        skip_lines: How many lines stand above the header or the first row.
        skip_cells: How many cells stand before the objects of a basket or a user's list.
        list_separator: What separates several objects in one cell, or none for one id.
        missing: Texts that stand for an empty cell, such as NA,NULL; or none.
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark of the ratings.
        date_order: How to read 01/02/2024.
        sheet: The sheet of an xlsx workbook, by name or by number from 1.
        member: The file to read in a zip archive.
        transpose: Swap users and objects, which gives similarity between users.
        one_mode: Both ends of a link are nodes of one undirected network.
        since: Read only the rows from this date on, or of the last 30d or 8w.
        until: Read only the rows before this date.
        duplicates: For a repeated pair: take the latest or else the mean rating (as auto does, except for counts with negative entries), the sum, the largest, or refuse.
        min_rating: Drop links that are rated below this, or not rated.
        min_user_degree: Remove users with fewer links than this.
        min_object_degree: Remove objects with fewer links than this.
        max_user_degree: Remove users with more links than this, such as robots.
        names: A file of object ids and their display names; in Python also a data frame or a dict.
        name_column: The column of display names: in `names` or, without that, in the input.

    Returns:
        A row for each measure, by falling `rho`, with its standard error `rho_error` and its `recurrence`. The table
        also has the `answers`, the `pick` and its `command`; the tables `recurrence`, `degrees`, `objects` and
        `forecast`; and `plot(name)`.

    Example:
        simcore stability ratings.csv study/ --top-k=20
        >>> study = simcore.stability("data/imports.csv", measures="cn,jac", eta=0.5, repeats=3)
        >>> shaky = [row["object"] for row in study.objects if (row["recurrence"] or 0) < 0.5]
    """

def verify(
    file: PathLike | Result, input: Any, *, sample: int = 100, seed: int = 0, measures: MeasureList | None = None,
    groups: Groups | None = None, user: str | int | None = None, object: str | int | None = None,
    rating: str | int | None = None, time: str | int | None = None,
    format: Literal['auto', 'edges', 'table', 'matrix', 'baskets', 'adjacency'] = 'auto', delimiter: str | None = None,
    header: bool | None = None, skip_lines: int | None = None, skip_cells: int | None = None,
    list_separator: str | None = None, missing: str | None = None, encoding: str | None = None,
    decimal: Literal['auto', 'point', 'comma'] = 'auto',
    date_order: Literal['auto', 'day-first', 'month-first'] = 'auto', sheet: str | int | None = None,
    member: str | None = None, transpose: bool = False, one_mode: bool = False, since: str | float | date | None = None,
    until: str | float | date | None = None, duplicates: Literal['auto', 'merge', 'sum', 'max', 'error'] = 'auto',
    min_rating: float | None = None, min_user_degree: int = 0, min_object_degree: int = 0,
    max_user_degree: int | None = None, names: str | os.PathLike[str] | Mapping[Any, Any] | Frame | None = None,
    name_column: str | int | None = None,
) -> Verification:
    r"""Check a result: every checksum, and sampled rows against the NumPy reference. Exit 1 on a mismatch.

    The input is read with the options that the file records, unless others are given.

    Args:
        file: A result file or, in Python, a result.
        input: The input that it was computed from.
        sample: How many rows to recompute.
        seed: The seed that picks them.
        measures: Check only these. A measure of your own must be given here again.
        groups: The `groups` that it was computed with, unless those were a column of the input.
        user: The column of users, by name or by number from 1.
        object: The column of objects, by name or by number from 1.
        rating: The column of ratings, or none to read no ratings.
        time: The column of times, or none to read no times.
        format: A line is a link (as with auto), a labelled or bare matrix row, a basket, or a user and its objects.
        delimiter: What separates cells: tab, comma, semicolon, pipe, space or text.
        header: Whether the first row names the columns.
        skip_lines: How many lines stand above the header or the first row.
        skip_cells: How many cells stand before the objects of a basket or a user's list.
        list_separator: What separates several objects in one cell, or none for one id.
        missing: Texts that stand for an empty cell, such as NA,NULL; or none.
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark of the ratings.
        date_order: How to read 01/02/2024.
        sheet: The sheet of an xlsx workbook, by name or by number from 1.
        member: The file to read in a zip archive.
        transpose: Swap users and objects, which gives similarity between users.
        one_mode: Both ends of a link are nodes of one undirected network.
        since: Read only the rows from this date on, or of the last 30d or 8w.
        until: Read only the rows before this date.
        duplicates: For a repeated pair: take the latest or else the mean rating (as auto does, except for counts with negative entries), the sum, the largest, or refuse.
        min_rating: Drop links that are rated below this, or not rated.
        min_user_degree: Remove users with fewer links than this.
        min_object_degree: Remove objects with fewer links than this.
        max_user_degree: Remove users with more links than this, such as robots.
        names: A file of object ids and their display names; in Python also a data frame or a dict.
        name_column: The column of display names: in `names` or, without that, in the input.

    Returns:
        A verdict that is true if all checks passed. Its `checks` are rows with `check`, `measure`, `ok` and `fault`.

    Example:
        simcore verify similar.h5 ratings.csv
        >>> result = simcore.compute("data/imports.csv", measures="jac", top_k=5)
        >>> assert simcore.verify(result, "data/imports.csv")
    """
