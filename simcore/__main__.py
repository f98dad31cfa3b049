"""Runs the command line, for `python -m simcore`."""

from simcore.cli.main import main

if __name__ == "__main__":
    main()
