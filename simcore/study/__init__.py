"""The stability job: how far similarities agree between two samples."""
