"""The readers, which turn any input into a `Network`.

`dispatch` chooses the reader. A path is expanded to its files (`file_sets`), and each is opened as a stream of bytes
(`streams`). Its first bytes say what it is (`files`), and it becomes a `Grid` of cells (`delimited`, `json_lines`,
`arrow_tables`, `workbooks`), as does a data frame (`in_memory`). `headers` finds the header and the first row of data,
and `columns` decides which columns hold the user, the object, the rating and the time. The reader of the layout
(`edge_lists`, `baskets`, `tables`) parses the cells (`id_columns`, `ratings`, `times`) into `Events`, one for each row,
and `networks` merges these into a `Network`. Matrices skip the grid (`matrices`, `matrix_files`).

The commands come in through `inputs`. Where an input can be read in two ways, the readers stop and name the option
that settles it.
"""
