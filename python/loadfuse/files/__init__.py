"""Readers for JMeter's result files and plans."""
