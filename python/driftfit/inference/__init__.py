"""From a model and a spectrum to estimates, intervals and tests."""
