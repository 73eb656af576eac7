"""Read-only access to sources and destinations. Each driver is imported only when it is used."""
