"""Check whole logs: in one process or on Ray, into a file that a stopped run resumes from."""
