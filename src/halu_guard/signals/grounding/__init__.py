"""Do the sources back a claim? Find its evidence, then compare meaning, words and values."""
