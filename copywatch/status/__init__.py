"""What is known of each table, from the state alone."""
