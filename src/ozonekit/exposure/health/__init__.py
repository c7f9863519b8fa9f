"""Deaths attributable to ozone: risks, baseline rates, and the burden that they give."""
