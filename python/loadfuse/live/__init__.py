"""The Python side of the link to JMeter's listener."""
