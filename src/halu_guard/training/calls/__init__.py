"""The model that tells what an argument of a tool call is for."""
