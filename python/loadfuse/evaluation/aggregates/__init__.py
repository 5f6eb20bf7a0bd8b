"""Samples, summed up so that rules and figures need not read them again."""
