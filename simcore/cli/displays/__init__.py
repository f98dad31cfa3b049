"""What each command prints: one file a job. Every command loads all but list_text, so they import little."""
