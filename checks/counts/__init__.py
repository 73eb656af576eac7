"""Reconciliation by count, for a table with `key: none`."""
