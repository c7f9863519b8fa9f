"""One reader for each network's station files. See docs/reference/stations.md."""
