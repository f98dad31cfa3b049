"""Which similarities can be trusted: forecasts for fresh users, and tests against chance."""
