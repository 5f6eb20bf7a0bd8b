"""What results leave unmarked of the ways in which their rows hold one another."""
