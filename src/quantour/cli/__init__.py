"""The command line. Modules here import heavy libraries inside functions, so --help is instant."""
