"""CSV, Parquet, JSON Lines and binary files, in a folder or in Azure storage."""
