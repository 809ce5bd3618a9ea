"""The two papers: the equations of the first, and the temporal network of the second."""
