"""Each person's exposure, over the places where they lived."""
