"""Find the passages and records that bear on a claim, and compare its values with theirs."""
