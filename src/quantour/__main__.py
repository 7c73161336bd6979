"""``python -m quantour``."""

from quantour.cli.app import main

main()
