"""The command line. Each command is the Python function of its name, in simcore.api.

main.py is the program. commands.py reads a command's flags and help from its function, and arguments.py has Fire bind
the typed words to them. output.py and list_output.py print what the function returns.
"""
