"""Finds, fetches and equips a JMeter home."""
