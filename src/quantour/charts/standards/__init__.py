"""The WHO and CDC growth standards."""
