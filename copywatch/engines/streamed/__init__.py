"""A table that is streamed from its server into a temporary file, and hashed here."""
