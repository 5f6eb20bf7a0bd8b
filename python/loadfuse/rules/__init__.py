"""The rule model, and the three notations that compile to it."""
