"""What the other packages pass around: networks, ids, sparse rows and tables.

network.py has `Network`, which events.py builds, filters.py filters and alignment.py matches with another. groups.py
groups its users, and timeline.py weighs its links by age. ids.py holds ids, and id_order.py sorts them.
id_entries.py reads those that a caller names, and id_index.py finds them. csr.py has sparse rows, and table.py the rows
that commands return.
"""
