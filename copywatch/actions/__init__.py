"""What whoever is on call does to the state."""
