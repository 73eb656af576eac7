"""datacompy on Polars, as a team would run it: both sides fetched at once with ConnectorX, then compared.

Usage: with_datacompy.py KEY COLUMNS SOURCE_DSN SOURCE_TABLE DESTINATION_DSN DESTINATION_TABLE
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import polars
from datacompy import PolarsCompare

if __name__ == "__main__":
    key, columns, *places = sys.argv[1:]
    selects = [f"SELECT {columns} FROM {table}" for table in places[1::2]]
    compared = PolarsCompare(*ThreadPoolExecutor(2).map(polars.read_database_uri, selects, places[::2]), key)
    unequal = len(compared.intersect_rows) - compared.count_matching_rows()
    print(json.dumps([sorted(compared.df1_unq_rows[key]), len(compared.df2_unq_rows), unequal]))
