"""A simulated week of hourly runs, through the real scheduler, on PostgreSQL and Delta."""
