"""Values that cannot be real, in a matrix of times by cells. See docs/methods/bad-values.md."""
