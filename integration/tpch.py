"""The 22 queries of TPC-H as DataFusion and Isthmus plan them, with DuckDB's answers.

Usage: tpch.py SCALE FOLDER. The folder is then what WARPFLIGHT_TPCH_CASES names.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from cases import Suite

SCALE = os.environ.get("WARPFLIGHT_TPCH_SCALE", "0.01")
GENERATOR = shutil.which("tpchgen-cli", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))

# The text comes from Trino's TPC-H library. These turn its dialect into standard SQL.
STANDARD_SQL = [
    (r"--.*|;\s*$", ""),
    (r"\s+", " "),
    (r"decimal '([\d.]+)'", r"\1"),
    (r"date\(('[\d-]+')\)", r"DATE \1"),
    (r"substr\((\w+), (\d+), (\d+)\)", r"substring(\1 FROM \2 FOR \3)"),
    (r"CREATE OR REPLACE VIEW (\w+) AS (.*?);", r"WITH \1 AS (\2)"),
    (r"\bvalue\b", "stock_value"),
]


def generate(scale: str, folder: Path, *flags: str) -> None:
    """Writes a Parquet file for each table."""
    assert GENERATOR, "tpchgen-cli is not installed"
    subprocess.run([GENERATOR, "parquet", "-s", scale, f"--output-dir={folder}", *flags], check=True)


def queries(jars: Path) -> dict[str, str]:
    (jar,) = jars.glob("tpch-*.jar")
    texts = {}
    with zipfile.ZipFile(jar) as archive:
        for number in range(1, 23):
            sql = archive.read(f"io/trino/tpch/queries/q{number}.sql").decode()
            for pattern, replacement in STANDARD_SQL:
                sql = re.sub(pattern, replacement, sql)
            texts[f"q{number:02}"] = sql.strip()
    return texts


def prepare(scale: str, data: Path) -> Suite:
    import producers  # A machine that only checks a saved suite lacks what this imports.

    cases, refusals = producers.planned(data, queries(producers.JARS))
    assert not refusals, refusals
    return Suite(cases, scale=scale)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        generate(sys.argv[1], Path(scratch))
        prepare(sys.argv[1], Path(scratch)).save(Path(sys.argv[2]))
