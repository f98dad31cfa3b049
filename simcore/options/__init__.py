"""Options, declared once for Python, the command line, the typing stub and the reference.

An option is a field of a frozen record, with its default, its help and its range. records.py and read_options.py have
the records that several commands share. signatures.py adds their fields to a public function.
"""
