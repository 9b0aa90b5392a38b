"""The maximum of a spectrum's likelihood: what is free, the climb, and the curvature there."""
