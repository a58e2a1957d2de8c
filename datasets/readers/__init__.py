"""From a user's files and arrays to sources."""
