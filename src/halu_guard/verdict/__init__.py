"""From the signals' readings to probabilities, kinds and the report."""
