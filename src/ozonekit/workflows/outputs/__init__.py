"""What the jobs write: a forecast's file, a map's file, and a folder of results."""
