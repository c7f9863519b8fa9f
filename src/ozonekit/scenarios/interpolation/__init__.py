"""From the runs to a scenario between them, and the test of that on runs left out."""
