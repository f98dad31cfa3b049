import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

# Tests run side by side, and spinning threads would slow them all.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    phases=[Phase.explicit, Phase.generate],  # shrinking a kernel that does not compile takes minutes
    suppress_health_check=list(HealthCheck),
)
# To look for new faults by hand: HYPOTHESIS_PROFILE=random pytest ...
settings.register_profile(
    "random", settings.get_profile("seeded"), derandomize=False, phases=list(Phase), print_blob=True
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    """Under SIMCORE_STRICT, as in CI, a test fails where it would skip for lack of a library."""
    report = yield
    if report.skipped and os.environ.get("SIMCORE_STRICT") and "could not import" in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = str(report.longrepr)
    return report


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SIMCORE_DATA"):
        pytest.skip("set SIMCORE_DATA to the folder of public networks (see data/README.md)")
    return Path(os.environ["SIMCORE_DATA"])
