"""Does a claim contradict an earlier turn? Find what bears on it, compare, and excuse changes."""
