"""Formats of a `Result`."""
