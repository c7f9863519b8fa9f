"""What the figures are drawn with: the panel, its axes, colours, shading and coastlines."""
