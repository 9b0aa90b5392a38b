"""Confidence intervals: from the curvature, from profiles, or from refits."""
