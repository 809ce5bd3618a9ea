"""Check a tool call before it runs: its tool, its schema, and where its values come from."""
