"""The one driver that reads visits, asks any reference for scores, and gives statuses and findings."""
