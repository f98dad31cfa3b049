"""Programs for those who work on simcore."""
