"""Training and evaluation. Checking a reply never imports this package."""
