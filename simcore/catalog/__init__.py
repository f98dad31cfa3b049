"""One record for each measure, and the ways to name one."""
