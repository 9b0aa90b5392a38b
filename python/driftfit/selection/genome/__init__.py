"""The scan of many loci, and the Ne that they share."""
