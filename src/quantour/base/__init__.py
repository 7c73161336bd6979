"""What every layer shares: input checks, compilation, threads and safe files."""
