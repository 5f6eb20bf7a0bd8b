"""Whether the load that a plan means was delivered."""
