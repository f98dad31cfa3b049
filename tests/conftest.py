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
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SIMCORE_DATA"):
        pytest.skip("set SIMCORE_DATA to the folder of public networks (see data/README.md)")
    return Path(os.environ["SIMCORE_DATA"])
