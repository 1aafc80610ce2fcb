"""Grid worlds: the environment, its maps and reference learners."""
