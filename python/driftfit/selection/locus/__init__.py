"""The fit of one locus."""
