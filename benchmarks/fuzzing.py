"""The table of damaged files in docs/validation.md. It runs the fuzzer of the readers' tests on many more files."""

from benchmarks.measuring import in_child, publish, table
from tests.readers.fuzzing import KINDS, OUTCOMES, trials

FILES_PER_KIND = 400


def fuzz() -> None:
    """Publish how many damaged files were read right or refused. Raise AssertionError if any other outcome occurs."""
    counts, faults = in_child(trials, dict.fromkeys(KINDS, FILES_PER_KIND), 1)[0]
    rows = []
    for kind, outcomes in counts.items():
        rows.append([kind, sum(outcomes.values()), *(outcomes.get(outcome, 0) for outcome in OUTCOMES)])
    publish("fuzz", table(["Damaged", "Files", "Read right", "Refused", "Misread, crashed or stalled"], rows))
    if faults:
        raise AssertionError("\n".join(faults))
