"""Training that can be stopped and resumed: settings, checkpoints, the history, the loop."""
