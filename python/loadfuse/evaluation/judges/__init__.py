"""Judges follow the rules that have a window or a hold."""
