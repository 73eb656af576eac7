"""The types of channel: what each is told, and how."""
