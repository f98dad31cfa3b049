"""What each command prints: one file a job. Every command loads them all, so they import little."""
