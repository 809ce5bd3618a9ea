"""`python -m halu_guard` is the command line."""

from halu_guard.cli import main

main()
