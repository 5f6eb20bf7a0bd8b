"""Judges batches of samples. Knows nothing of JMeter, JPype or output formats."""
