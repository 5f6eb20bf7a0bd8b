"""The runs, engines and thread groups that results hold."""
