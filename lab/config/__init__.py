"""Settings: what they are, and how they are loaded, checked and filled in."""
