"""From an inventory of emissions, and a family for each species, to the model of a fleet."""
