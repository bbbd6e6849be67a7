"""Authentication, TLS, and the refusal to serve other machines without them."""

import base64
import json
import socket

import pyarrow as pa
import pytest
from certificates import PASSWORD, TOKEN, USER, make_secrets
from harness import Server, command, path, run, statement
from plans import Plan
from pyarrow import flight

TABLE = pa.table({"n": [1, 2, 3]})
PLAN = bytes(Plan.read("t", TABLE.schema))
ROWS = "n\n1\n2\n3\n(3 rows)\n"


def header(value):
    return flight.FlightCallOptions(headers=[(b"authorization", value.encode())] if value else [])


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


BEARER = header(f"Bearer {TOKEN}")


def upload(client, name, options):
    with client.do_put(path(name), TABLE.schema, options)[0] as writer:
        writer.write_table(TABLE)


def exchange(client, options):
    writer, reader = client.do_exchange(command(bytes(Plan.read("input", TABLE.schema))), options)
    with writer:
        writer.begin(TABLE.schema)
        writer.write_table(TABLE)
        writer.done_writing()
        return reader.read_all()


def fetch(client, descriptor, options):
    """Only the ticket is presented with the options."""
    return client.do_get(client.get_flight_info(descriptor, BEARER).endpoints[0].ticket, options).read_all()


CALLS = {
    "ListFlights": lambda client, options: list(client.list_flights(options=options)),
    "ListActions": lambda client, options: client.list_actions(options),
    "GetFlightInfo": lambda client, options: client.get_flight_info(path("t"), options),
    "GetSchema": lambda client, options: client.get_schema(command(PLAN), options),
    "DoGet": lambda client, options: fetch(client, path("t"), options),
    "DoPut": lambda client, options: upload(client, "another", options),
    "DoExchange": exchange,
    "DoAction": lambda client, options: list(client.do_action(("info", b""), options)),
    "a statement": lambda client, options: client.get_flight_info(statement("CREATE TABLE made (i int)"), options),
    "a statement's ticket": lambda client, options: fetch(client, statement("SELECT * FROM t"), options),
}


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    return make_secrets(tmp_path_factory.mktemp("secrets"))


@pytest.fixture(scope="module")
def protected(secrets):
    with Server(*secrets.flags()) as server:
        server.client = flight.connect(f"grpc+tls://{server.address}", tls_root_certs=secrets.certificate.read_bytes())
        upload(server.client, "t", BEARER)
        yield server
        issued = server.client.authenticate_basic_token(USER, PASSWORD)[1].decode()
        log = json.dumps(server.log(), ensure_ascii=False)
        assert "DoPut" in log
        for secret in (PASSWORD, TOKEN, basic(USER, PASSWORD).split()[1], issued.split()[1], "mistaken"):
            assert secret not in log


@pytest.mark.parametrize("call", CALLS)
def test_every_call_needs_credentials(protected, call):
    for refused in ("", "Bearer mistaken", basic(USER, "mistaken")):
        with pytest.raises((flight.FlightUnauthenticatedError, OSError), match="unauthenticated"):
            CALLS[call](protected.client, header(refused))
    # A write that had been let through would now find its table.
    CALLS[call](protected.client, BEARER)


def test_pyarrow_trades_a_password_for_a_token(protected):
    token = protected.client.authenticate_basic_token(USER, PASSWORD)
    assert fetch(protected.client, path("t"), flight.FlightCallOptions(headers=[token])) == TABLE
    assert fetch(protected.client, path("t"), header(basic(USER, PASSWORD))) == TABLE
    with pytest.raises(flight.FlightUnauthenticatedError):
        protected.client.authenticate_basic_token("bob", PASSWORD)
    assert "127.0.0.1" in protected.wait_for_log(message="Handshake", code="Unauthenticated")["peer"]


def test_an_open_server_takes_a_password(server):
    token = server.client.authenticate_basic_token("anyone", "anything")
    assert list(server.client.list_flights(options=flight.FlightCallOptions(headers=[token]))) == []


def test_tls_is_all_that_is_spoken(protected):
    with flight.connect(f"grpc://{protected.address}") as plain, pytest.raises(flight.FlightUnavailableError):
        plain.list_actions(BEARER)


@pytest.mark.parametrize(
    ("options", "accepted"),
    [
        ({"username": USER, "password": PASSWORD}, True),
        ({"adbc.flight.sql.authorization_header": f"Bearer {TOKEN}"}, True),
        ({"username": USER, "password": "mistaken"}, False),
        ({}, False),
    ],
)
def test_adbc(protected, secrets, options, accepted):
    dbapi = pytest.importorskip("adbc_driver_flightsql.dbapi")
    options = options | {"adbc.flight.sql.client_option.tls_root_certs": secrets.certificate.read_text()}

    def count():
        with dbapi.connect(f"grpc+tls://{protected.address}", options, autocommit=True) as db:
            with db.cursor() as cursor:
                cursor.adbc_ingest("by_adbc", TABLE, temporary=True)  # Its session changes the token.
            with db.cursor() as cursor:
                cursor.execute("SELECT count(*) FROM by_adbc WHERE n > ?", (1,))
                return cursor.fetchall()

    if accepted:
        assert count() == [(2,)]
    else:
        with pytest.raises(dbapi.Error, match="UNAUTHENTICATED"):
            count()


def test_the_commands_authenticate(protected, secrets, tmp_path, monkeypatch):
    (tmp_path / "plan").write_bytes(PLAN)
    reach = ["--addr", protected.address, "--tls-ca", secrets.certificate]
    for work in (["sql", "SELECT * FROM t"], ["plan", tmp_path / "plan"]):
        assert run(*work, *reach, "--token-file", secrets.token).stdout == ROWS
        assert run(*work, *reach, "--user", USER, "--password-file", secrets.password).stdout == ROWS
    monkeypatch.setenv("WARPFLIGHT_USER", USER)
    monkeypatch.setenv("WARPFLIGHT_PASSWORD", PASSWORD)
    monkeypatch.setenv("WARPFLIGHT_TLS_CA", str(secrets.certificate))
    assert run("sql", "--addr", f"grpc+tls://{protected.address}", "SELECT * FROM t").stdout == ROWS


def test_the_commands_say_what_is_missing(protected, server, secrets):
    for address, flags, advice in [
        (protected.address, ["--tls-ca", secrets.certificate], "--password-file"),
        (protected.address, ["--tls"], "--tls-ca"),
        (protected.address, [], "if the server speaks TLS"),
        (protected.address, ["--tls-ca", secrets.token], "no PEM certificate"),
        (server.address, ["--tls"], "does not speak TLS"),
    ]:
        result = run("sql", "--addr", address, *flags, "SELECT 1")
        assert (result.returncode, result.stdout) == (1, "")
        assert advice in result.stderr


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le"])
def test_files_as_windows_saves_them(secrets, tmp_path, codec):
    saved = {name: tmp_path / name for name in vars(secrets)}
    for name, file in saved.items():
        text = getattr(secrets, name).read_text(encoding="utf-8")
        file.write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode(codec))
    with Server(*type(secrets)(**saved).flags()) as server:
        reach = ["plan", "--addr", server.address, "--tls-ca", saved["certificate"], "--user", USER]
        (tmp_path / "plan").write_bytes(PLAN)
        for flags in (["--token-file", secrets.token], ["--password-file", secrets.password]):
            assert "no such table" in run(*reach, *flags, tmp_path / "plan").stderr


def test_a_token_from_the_environment_needs_no_tls_on_loopback(monkeypatch):
    monkeypatch.setenv("WARPFLIGHT_TOKEN", TOKEN)
    with Server() as server:
        assert server.client.list_actions(BEARER)
        assert run("sql", "--addr", server.address, r"\d").returncode == 0
        for refused in ("", "Bearer", basic("warpflight", "")):
            with pytest.raises(flight.FlightUnauthenticatedError):
                server.client.list_actions(header(refused))


@pytest.fixture
def taken_port():
    """A port that no server can get on all interfaces, so that none is ever exposed."""
    with socket.create_server(("127.0.0.1", 0)) as holder:
        yield holder.getsockname()[1]


@pytest.mark.parametrize("host", ["0.0.0.0", ""])
def test_other_addresses_need_authentication_and_tls(secrets, taken_port, host):
    for flags, outcome in [
        ([], "needs authentication (--password-file or --token-file) and TLS (--tls-cert and --tls-key); or pass"),
        (secrets.tls_flags(), "needs authentication (--password-file or --token-file); or pass --insecure"),
        (["--token-file", secrets.token], "needs TLS (--tls-cert and --tls-key); or pass --insecure"),
        (secrets.flags(), "already in use"),
        (["--insecure"], "already in use"),
    ]:
        result = run("serve", "--in-memory", "--listen", f"{host}:{taken_port}", *flags)
        assert result.returncode == 1
        assert outcome in result.stderr


@pytest.mark.parametrize(
    ("flag", "content", "advice"),
    [
        ("--password-file", b"", "is empty"),
        ("--password-file", b"\xef\xbb\xbf\r\n", "is empty"),
        ("--password-file", b"hidden\nhidden\n", "one line"),
        ("--token-file", b"hidden hidden", "only ASCII"),
        ("--token-file", None, "no such file"),
        ("--tls-cert", b"hidden", "--tls-key"),
    ],
)
def test_a_bad_secret_stops_the_server(tmp_path, taken_port, flag, content, advice):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    result = run("serve", "--in-memory", "--listen", f"127.0.0.1:{taken_port}", flag, tmp_path / "file")
    assert result.returncode != 0
    assert advice in result.stderr
    assert "hidden" not in result.stderr.replace(str(tmp_path), "")


def test_an_empty_variable_stops_the_server(taken_port, monkeypatch):
    monkeypatch.setenv("WARPFLIGHT_PASSWORD", "")
    assert "WARPFLIGHT_PASSWORD is empty" in run("serve", "--in-memory", "--listen", f"127.0.0.1:{taken_port}").stderr
