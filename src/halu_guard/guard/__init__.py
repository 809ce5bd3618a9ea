"""The guard: what happens to a reply once it is checked. It knows no framework."""
