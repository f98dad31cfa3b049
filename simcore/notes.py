"""What a run says about itself. The command line prints every note; Python callers configure logging."""

import logging

log = logging.getLogger("simcore")
