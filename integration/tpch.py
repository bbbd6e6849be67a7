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

# For each query, text in it and its replacement. Even small tables have rows for these.
OTHER_PARAMETERS = {
    "q01": {"'90'": "'61'"},
    "q02": {"= 15": "= 38", "BRASS": "TIN", "EUROPE": "MIDDLE EAST"},
    "q03": {"BUILDING": "AUTOMOBILE", "1995-03-15": "1995-03-02"},
    "q04": {"1993-07-01": "1997-10-01"},
    "q05": {"ASIA": "AMERICA", "1994": "1997"},
    "q06": {"1994": "1993", "0.06": "0.09", "< 24": "< 25"},
    "q07": {"FRANCE": "UNITED KINGDOM", "GERMANY": "PERU"},
    "q08": {"BRAZIL": "IRAN", "AMERICA": "MIDDLE EAST", "ECONOMY ANODIZED STEEL": "SMALL PLATED TIN"},
    "q09": {"green": "cornflower"},
    "q10": {"1993-10-01": "1994-12-01"},
    "q11": {"GERMANY": "SAUDI ARABIA"},
    "q12": {"'MAIL'": "'REG AIR'", "'SHIP'": "'FOB'", "1994": "1996"},
    "q13": {"special": "unusual", "requests": "accounts"},
    "q14": {"1995-09-01": "1993-02-01"},
    "q15": {"1996-01-01": "1993-05-01"},
    "q16": {"#45": "#12", "MEDIUM POLISHED": "PROMO PLATED", "(49, 14, 23,": "(1, 2, 50,"},
    "q17": {"#23": "#51", "MED BOX": "JUMBO CASE"},
    "q18": {"> 300": "> 280"},
    "q19": {"#12": "#55", "#23": "#11", "#34": "#42", "= 20": "= 27"},
    "q20": {"forest": "red", "1994": "1995", "CANADA": "MOZAMBIQUE"},
    "q21": {"SAUDI ARABIA": "IRAQ"},
    "q22": {"'13'": "'10'", "'31'": "'34'", "'23'": "'11'"},
}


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


def with_other_parameters(texts: dict[str, str]) -> dict[str, str]:
    changed = dict(texts)
    for name, replacements in OTHER_PARAMETERS.items():
        for old, new in replacements.items():
            assert old in changed[name], (name, old)
            changed[name] = changed[name].replace(old, new)
    return changed


def prepare(scale: str, data: Path) -> Suite:
    import producers  # A machine that only checks a saved suite lacks what this imports.

    cases, refusals = producers.planned(data, queries(producers.JARS))
    assert not refusals, refusals
    return Suite(cases, scale=scale)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        generate(sys.argv[1], Path(scratch))
        prepare(sys.argv[1], Path(scratch)).save(Path(sys.argv[2]))
