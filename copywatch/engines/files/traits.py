"""What checks may know of files. They have DuckDB's types."""

from dataclasses import replace

from copywatch.engines.duckdb import traits

TRAITS = replace(traits.TRAITS, text_has_length=False, stable_hash=None)
