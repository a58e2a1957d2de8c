"""Files, progress bars and the process: nothing particular to this field."""
