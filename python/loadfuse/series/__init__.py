"""Values per second that are not samples."""
