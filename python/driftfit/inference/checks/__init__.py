"""Whether a model fits its data, and which of several fits best."""
