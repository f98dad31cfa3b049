"""Which similarities can be trusted: forecasts for a fresh sample, and tests against chance.

`confidence` is the probability that a listed neighbor would be listed again in a fresh sample: of new users, of new
groups, or of the next period. It is made in five steps.

First, samples.py chooses the kind of fresh sample, and cuts the network into halves and quarters in that same way.
Second, neighbor_lists.py lists each object's neighbors in a part. Third, examples.py looks those pairs up in another
part, which labels each with whether it recurred. Fourth, fitting.py trains a small neural network, the forecaster, on
those examples, and extrapolates it to the whole network. Last, the backend runs the forecaster on every listed pair;
fallback/forecasts.py defines its features and outputs.

calibration.py runs the first four steps, and checks them on held-out data. significance.py is separate from all this:
it tests each overlap against a null model, for `chance`, `log10_p` and --fdr.
"""
