"""``python -m quantour``."""

from quantour.cli.app import main

if __name__ == "__main__":
    main()
