"""JMeter's CSV results."""
