"""A network's shape, and how a user's graph becomes one."""
