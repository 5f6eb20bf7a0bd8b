"""What a run is judged by, from options, properties, plan elements and YAML."""
