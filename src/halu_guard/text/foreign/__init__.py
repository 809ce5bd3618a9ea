"""Words and values in languages other than English."""
