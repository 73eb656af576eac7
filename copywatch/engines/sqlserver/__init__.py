"""SQL Server, Azure SQL and Fabric Warehouse."""
