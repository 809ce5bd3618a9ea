"""What signals read of an exchange: claims, evidence, the semantic graph and the turns."""
