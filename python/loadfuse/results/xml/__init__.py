"""JMeter's XML results."""
