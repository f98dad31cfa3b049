"""Options as frozen records, and their checks."""
