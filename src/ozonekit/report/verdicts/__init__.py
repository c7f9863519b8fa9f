"""The verdict on each kind of result. None needs Matplotlib, so a command can print it alone."""
