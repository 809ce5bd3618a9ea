"""Paper 2: the temporal graph network over a dialogue."""
