"""Training and measuring the temporal graph network."""
