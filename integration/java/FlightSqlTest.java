import static org.apache.arrow.flight.sql.impl.FlightSql.CommandStatementIngest.TableDefinitionOptions.TableExistsOption.TABLE_EXISTS_OPTION_APPEND;
import static org.apache.arrow.flight.sql.impl.FlightSql.CommandStatementIngest.TableDefinitionOptions.TableExistsOption.TABLE_EXISTS_OPTION_FAIL;
import static org.apache.arrow.flight.sql.impl.FlightSql.CommandStatementIngest.TableDefinitionOptions.TableExistsOption.TABLE_EXISTS_OPTION_REPLACE;
import static org.apache.arrow.flight.sql.impl.FlightSql.CommandStatementIngest.TableDefinitionOptions.TableNotExistOption.TABLE_NOT_EXIST_OPTION_CREATE;
import static org.apache.arrow.flight.sql.impl.FlightSql.CommandStatementIngest.TableDefinitionOptions.TableNotExistOption.TABLE_NOT_EXIST_OPTION_FAIL;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.FileInputStream;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.arrow.flight.CallOption;
import org.apache.arrow.flight.FlightClient;
import org.apache.arrow.flight.FlightEndpoint;
import org.apache.arrow.flight.FlightInfo;
import org.apache.arrow.flight.FlightRuntimeException;
import org.apache.arrow.flight.FlightStatusCode;
import org.apache.arrow.flight.FlightStream;
import org.apache.arrow.flight.Location;
import org.apache.arrow.flight.auth2.BearerCredentialWriter;
import org.apache.arrow.flight.grpc.CredentialCallOption;
import org.apache.arrow.flight.sql.FlightSqlClient;
import org.apache.arrow.flight.sql.FlightSqlClient.ExecuteIngestOptions;
import org.apache.arrow.flight.sql.FlightSqlClient.PreparedStatement;
import org.apache.arrow.flight.sql.FlightSqlClient.SubstraitPlan;
import org.apache.arrow.flight.sql.FlightSqlProducer.Schemas;
import org.apache.arrow.flight.sql.impl.FlightSql.CommandStatementIngest.TableDefinitionOptions;
import org.apache.arrow.flight.sql.impl.FlightSql.CommandStatementIngest.TableDefinitionOptions.TableExistsOption;
import org.apache.arrow.flight.sql.impl.FlightSql.CommandStatementIngest.TableDefinitionOptions.TableNotExistOption;
import org.apache.arrow.flight.sql.util.TableRef;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Arrow's FlightSqlClient, over TLS, against the server that test_java.py names in the environment. */
class FlightSqlTest {
  static final Map<String, String> SERVER = System.getenv();
  static final List<String> ORDERS = List.of("Lima\t20", "Oslo\t35", "Lima\t50");

  final BufferAllocator allocator = new RootAllocator();
  FlightClient flight;
  FlightSqlClient client;
  CallOption login;

  @BeforeEach
  void open() throws Exception {
    try (InputStream certificate = new FileInputStream(SERVER.get("CERTIFICATE"))) {
      flight = FlightClient.builder(allocator, new Location("grpc+tls://" + SERVER.get("ADDRESS"))).trustedCertificates(certificate).build();
    }
    client = new FlightSqlClient(flight);
    login = flight.authenticateBasicToken(SERVER.get("LOGIN"), SERVER.get("PASSWORD")).orElseThrow();
    assertEquals(3, ingest("orders", TABLE_NOT_EXIST_OPTION_CREATE, TABLE_EXISTS_OPTION_FAIL, false));
  }

  @AfterEach
  void close() throws Exception {
    client.executeUpdate("DROP TABLE public.orders", login);
    client.close();
    allocator.close();
  }

  long ingest(String table, TableNotExistOption absent, TableExistsOption present, boolean temporary) {
    TableDefinitionOptions mode = TableDefinitionOptions.newBuilder().setIfNotExist(absent).setIfExists(present).build();
    try (VectorSchemaRoot orders = FlightSqlExample.orders(allocator)) {
      return client.executeIngest(orders, new ExecuteIngestOptions(table, mode, temporary, null, null, Map.of()), login);
    }
  }

  /** Returns the rows, with tabs between their values, and checks that they have the announced schema. */
  List<String> rows(FlightInfo info) throws Exception {
    List<String> rows = new ArrayList<>();
    for (FlightEndpoint endpoint : info.getEndpoints()) {
      try (FlightStream stream = client.getStream(endpoint.getTicket(), login)) {
        assertEquals(info.getSchemaOptional().orElseThrow(), stream.getSchema());
        while (stream.next()) {
          stream.getRoot().contentToTSVString().lines().skip(1).forEach(rows::add);
        }
      }
    }
    return rows;
  }

  List<String> query(String sql) throws Exception {
    return rows(client.execute(sql, login));
  }

  static void assertFails(FlightStatusCode code, Executable call) {
    assertEquals(code, assertThrows(FlightRuntimeException.class, call).status().code());
  }

  @Test
  void ingestInEveryMode() throws Exception {
    assertFails(FlightStatusCode.ALREADY_EXISTS, () -> ingest("orders", TABLE_NOT_EXIST_OPTION_CREATE, TABLE_EXISTS_OPTION_FAIL, false));
    assertFails(FlightStatusCode.NOT_FOUND, () -> ingest("absent", TABLE_NOT_EXIST_OPTION_FAIL, TABLE_EXISTS_OPTION_APPEND, false));
    assertEquals(ORDERS, query("SELECT * FROM orders"));
    assertEquals(3, ingest("orders", TABLE_NOT_EXIST_OPTION_FAIL, TABLE_EXISTS_OPTION_APPEND, false));
    assertEquals(6, query("SELECT * FROM orders").size());
    ingest("orders", TABLE_NOT_EXIST_OPTION_CREATE, TABLE_EXISTS_OPTION_REPLACE, false);
    assertEquals(ORDERS, query("SELECT * FROM orders"));
  }

  @Test
  void aTemporaryTableHidesNoOtherWithoutCookies() throws Exception {
    assertFails(FlightStatusCode.INVALID_ARGUMENT, () -> ingest("orders", TABLE_NOT_EXIST_OPTION_CREATE, TABLE_EXISTS_OPTION_FAIL, true));
    ingest("mine", TABLE_NOT_EXIST_OPTION_CREATE, TABLE_EXISTS_OPTION_FAIL, true);
    ingest("mine", TABLE_NOT_EXIST_OPTION_FAIL, TABLE_EXISTS_OPTION_APPEND, true);
    assertEquals(6, query("SELECT * FROM mine").size());
  }

  @Test
  void substraitRunsDirectlyAndPrepared() throws Exception {
    SubstraitPlan plan = FlightSqlExample.ordersIn("orders", "Lima");
    List<String> expected = List.of("Lima\t20", "Lima\t50");
    FlightInfo info = client.executeSubstrait(plan, login);
    assertEquals(expected, rows(info));
    Schema schema = info.getSchemaOptional().orElseThrow();
    assertEquals(schema, client.getExecuteSubstraitSchema(plan, login).getSchema());
    PreparedStatement prepared = client.prepare(plan, login);
    assertEquals(schema, prepared.getResultSetSchema());
    assertEquals(expected, rows(prepared.execute(login)));
    prepared.close(login);
    assertFails(FlightStatusCode.INVALID_ARGUMENT, () -> client.executeSubstrait(new SubstraitPlan(new byte[] {-1}, "0.85.0"), login));
  }

  @Test
  void parametersAreBound() throws Exception {
    PreparedStatement prepared = client.prepare("SELECT city FROM orders WHERE price = $1", login);
    try (VectorSchemaRoot parameters = VectorSchemaRoot.create(prepared.getParameterSchema(), allocator)) {
      ((BigIntVector) parameters.getVector(0)).setSafe(0, 35);
      parameters.setRowCount(1);
      prepared.setParameters(parameters);
      assertEquals(List.of("Oslo"), rows(prepared.execute(login)));
      prepared.close(login);
    }
  }

  @Test
  void tablesAreListedWithAndWithoutTheirSchemas() throws Exception {
    for (boolean withSchema : new boolean[] {false, true}) {
      FlightInfo info = client.getTables(null, null, "orders", null, withSchema, login);
      assertEquals(withSchema ? Schemas.GET_TABLES_SCHEMA : Schemas.GET_TABLES_SCHEMA_NO_SCHEMA, info.getSchemaOptional().orElseThrow());
      List<String> rows = rows(info);
      assertEquals(1, rows.size());
      assertTrue(rows.get(0).startsWith("warpflight\tpublic\torders\tTABLE"), rows.get(0));
    }
  }

  @Test
  void metadataHasTheSchemasOfTheSpecification() throws Exception {
    TableRef orders = TableRef.of(null, null, "orders");
    record Call(FlightInfo info, Schema schema, boolean hasRows) {}
    for (Call call :
        List.of(
            new Call(client.getCatalogs(login), Schemas.GET_CATALOGS_SCHEMA, true),
            new Call(client.getSchemas(null, null, login), Schemas.GET_SCHEMAS_SCHEMA, true),
            new Call(client.getTableTypes(login), Schemas.GET_TABLE_TYPES_SCHEMA, true),
            new Call(client.getXdbcTypeInfo(login), Schemas.GET_TYPE_INFO_SCHEMA, true),
            new Call(client.getSqlInfo(new int[0], login), Schemas.GET_SQL_INFO_SCHEMA, true),
            new Call(client.getPrimaryKeys(orders, login), Schemas.GET_PRIMARY_KEYS_SCHEMA, false),
            new Call(client.getImportedKeys(orders, login), Schemas.GET_IMPORTED_KEYS_SCHEMA, false),
            new Call(client.getExportedKeys(orders, login), Schemas.GET_EXPORTED_KEYS_SCHEMA, false),
            new Call(client.getCrossReference(orders, orders, login), Schemas.GET_CROSS_REFERENCE_SCHEMA, false))) {
      assertEquals(names(call.schema()), names(call.info().getSchemaOptional().orElseThrow()));
      assertEquals(call.hasRows(), !rows(call.info()).isEmpty(), call.schema().toString());
    }
  }

  static List<String> names(Schema schema) {
    return schema.getFields().stream().map(field -> field.getName() + " " + field.getType()).toList();
  }

  @Test
  void everyCallNeedsCredentials() throws Exception {
    FlightInfo info = client.execute("SELECT * FROM orders", new CredentialCallOption(new BearerCredentialWriter(SERVER.get("TOKEN"))));
    assertFails(FlightStatusCode.UNAUTHENTICATED, () -> flight.authenticateBasicToken(SERVER.get("LOGIN"), "mistaken"));
    assertFails(FlightStatusCode.UNAUTHENTICATED, () -> client.execute("SELECT * FROM orders"));
    assertFails(FlightStatusCode.UNAUTHENTICATED, () -> client.executeUpdate("DELETE FROM orders"));
    assertFails(FlightStatusCode.UNAUTHENTICATED, () -> {
      try (FlightStream stream = client.getStream(info.getEndpoints().get(0).getTicket())) {
        stream.next();
      }
    });
    assertEquals(ORDERS, rows(info));
  }
}
