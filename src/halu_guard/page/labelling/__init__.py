"""What the page needs so that people can label replies on it, and download them as rows."""
