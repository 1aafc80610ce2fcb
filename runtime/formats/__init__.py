"""The binary files that runs write."""
