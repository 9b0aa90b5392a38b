"""How large a likelihood ratio must be to count."""
