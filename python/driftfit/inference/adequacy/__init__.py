"""The verdict on whether a model fits its data at all."""
