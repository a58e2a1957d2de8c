"""The commands: absl flags to one workflow call each."""
