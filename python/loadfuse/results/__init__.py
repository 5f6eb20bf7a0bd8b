"""Saved results, read and replayed through the evaluator."""
