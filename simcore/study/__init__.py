"""The stability study of `stability`, and the comparison of two inputs of `compare`.

design.py holds the options, and schedule.py runs a task for each split. The tasks measure the paper's μ, σ and ρ, the
recurrence of neighbors (recurrence.py), and the top-n filters (curves.py). verdict.py and findings.py turn their
results into tables, which folder.py writes. drift.py tells real change from noise.
"""
