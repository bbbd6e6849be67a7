"""Arrow's JDBC driver and FlightSqlClient: the JUnit tests in java/, and the examples."""

import os
import shutil
import subprocess

import pyarrow as pa
import pytest
from certificates import PASSWORD, TOKEN, USER, make_secrets
from harness import ROOT, Server, path
from pyarrow import flight
from samples import COLUMNS

JARS = ROOT / ".tools" / "java"
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "--add-opens=java.base/java.nio=ALL-UNNAMED"]
BEARER = flight.FlightCallOptions(headers=[(b"authorization", f"Bearer {TOKEN}".encode())])

pytestmark = pytest.mark.skipif(not (shutil.which("javac") and JARS.is_dir()), reason="needs Java and its jars")


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    sources = [*(ROOT / "examples/java").glob("*.java"), *(ROOT / "integration/java").glob("*.java")]
    compiler = ["javac", "-J-XX:TieredStopAtLevel=1", "-encoding", "UTF-8", "-proc:none", "-cp", f"{JARS}/*"]
    subprocess.run([*compiler, "-d", classes, *sources], check=True)

    def run_java(*arguments, jdbc, **variables):
        # The driver gets nothing beside it, as in a user's program.
        jars = [jar for jar in JARS.glob("*.jar") if "junit" in jar.name or ("jdbc" in jar.name) == jdbc]
        command = [*JAVA, "-cp", os.pathsep.join(map(str, [classes, *jars])), *arguments]
        environment = os.environ | {"TZ": "UTC", "LC_ALL": "C.UTF-8"} | variables
        done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=False)
        if done.returncode:
            pytest.fail(done.stdout + done.stderr[-4000:], pytrace=False)
        return done.stdout

    return run_java


@pytest.fixture
def protected(tmp_path, java):
    """A server with a password, a token and TLS, whose `junit` runs a class of tests against it."""
    secrets = make_secrets(tmp_path)
    with Server(*secrets.flags()) as server:
        server.client = flight.connect(f"grpc+tls://{server.address}", tls_root_certs=secrets.certificate.read_bytes())
        variables = {"ADDRESS": server.address, "CERTIFICATE": str(secrets.certificate)}
        variables |= {"LOGIN": USER, "PASSWORD": PASSWORD, "TOKEN": TOKEN}
        launcher = ["org.junit.platform.console.ConsoleLauncher", "execute", "--fail-if-no-tests", "--disable-banner"]
        launcher += ["--disable-ansi-colors", "--include-engine", "junit-jupiter"]
        server.junit = lambda name, jdbc: java(*launcher, "--select-class", name, jdbc=jdbc, **variables)
        yield server


def test_jdbc(protected):
    for name, table in {
        "micros": pa.table({"moment": pa.array([], pa.timestamp("us"))}),
        "numbers": pa.table({"n": range(500_000)}),
        "samples": pa.table(COLUMNS),
    }.items():
        with protected.client.do_put(path(name), table.schema, BEARER)[0] as writer:
            writer.write_table(table)
    protected.junit("JdbcTest", jdbc=True)
    (endpoint,) = protected.client.get_flight_info(path("micros"), BEARER).endpoints
    stored = protected.client.do_get(endpoint.ticket, BEARER).read_all()["moment"]
    assert stored.cast("int64").to_pylist() == [1_000_000_000_000_000]


def test_flight_sql_client(protected):
    protected.junit("FlightSqlTest", jdbc=False)


def test_jdbc_example(java, server):
    assert java("JdbcExample", server.address, jdbc=True) == "Lima 169.25\nOslo 35.50\n"


def test_flight_sql_example(java, server):
    lines = java("FlightSqlExample", server.address, jdbc=False).splitlines()
    assert lines == ["Ingested 3 rows", "city\ttotal", "Lima\t70", "Oslo\t35", "city\tprice", "Oslo\t35"]
