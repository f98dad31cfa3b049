"""Which similarities can be trusted: forecasts for fresh users, and tests against chance.

`confidence` is the probability that a listed neighbor would be listed again with as many new users. It is made in
four steps:

1. neighbor_lists.py lists each object's neighbors, with the counts from which their features are computed.
2. examples.py splits the users into halves and quarters. It lists neighbors with one part, and looks them up with
   the other. Each listed pair is a training example, labelled with whether it recurred.
3. fitting.py trains a small neural network, the forecaster, on those examples, and extrapolates it to all users.
4. The backend runs the forecaster on every listed pair. fallback/forecasts.py defines the features and the outputs.

calibration.py runs steps 2 and 3, and validates them on held-out users. significance.py is separate from all this: it
tests each overlap against a null model, for `chance`, `log10_p` and --fdr.
"""
