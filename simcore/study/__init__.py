"""The stability study of `stability`, and the comparison of two inputs of `compare`.

A study is two experiments. The paper's μ, σ and ρ compare all scores of two samples, which --split and --eta draw. The
verdict rests on recurrence alone: whether top-k neighbors come back between random halves of the users.

design.py holds the options, and schedule.py runs a task for each split. The tasks measure μ, σ and ρ, recurrence
(recurrence.py), and the top-n filters (curves.py). verdict.py and findings.py turn their results into tables, which
folder.py writes. drift.py tells real change between two inputs from noise.
"""
