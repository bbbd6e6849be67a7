"""Loads a pandas frame into a running Warpflight server with ADBC, and queries it in SQL."""

import argparse

import pandas as pd
from adbc_driver_flightsql import dbapi

ORDERS = pd.DataFrame(
    {"id": [1, 2, 3, 4], "city": ["Oslo", "Lima", "Lima", "Kyoto"], "price": [20.0, 35.5, 105.0, 64.25]}
)
TOTALS = "SELECT city, count(*) AS orders, sum(price) AS total FROM example_orders GROUP BY city ORDER BY total DESC"
LARGE = "SELECT city, country, price FROM example_orders JOIN cities USING (city) WHERE price > ? ORDER BY price"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("uri", nargs="?", default="grpc://127.0.0.1:31337")
    with dbapi.connect(parser.parse_args().uri, autocommit=True) as connection, connection.cursor() as cursor:
        ORDERS.to_sql("example_orders", connection, index=False, if_exists="replace")
        cursor.executemany("INSERT INTO example_orders VALUES (?, ?, ?)", [(5, "Oslo", 140.0), (6, "Kyoto", 9.0)])
        print(pd.read_sql(TOTALS, connection).to_string(index=False), end="\n\n")

        # Only this connection sees a temporary table, which goes when it closes.
        cursor.execute("CREATE TEMPORARY TABLE cities (city text, country text)")
        cursor.execute("INSERT INTO cities VALUES ('Oslo', 'Norway'), ('Lima', 'Peru')")
        print(cursor.execute(LARGE, [100]).fetch_df().to_string(index=False))


if __name__ == "__main__":
    main()
