"""From the true cells of a spectrum to those that are observed."""
