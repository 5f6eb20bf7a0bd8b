"""What is found in a run as a whole, beside the verdicts of its rules."""
