"""Built-in data that is rendered on demand."""
