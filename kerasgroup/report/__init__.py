"""Self-contained HTML pages for a run and for a sweep, with their figures as files."""
