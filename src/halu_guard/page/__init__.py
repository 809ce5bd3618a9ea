"""Reports as HTML: one page for a whole run, and the same card for one report in a notebook."""
