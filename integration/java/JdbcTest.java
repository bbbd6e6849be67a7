import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.ParameterMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Time;
import java.sql.Timestamp;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Arrow's JDBC driver, over TLS, against the server that test_java.py names in the environment. */
class JdbcTest {
  static final Map<String, String> SERVER = System.getenv();

  Connection connection;
  Statement statement;

  static Connection connect(Map<String, String> credentials) throws SQLException {
    Properties properties = new Properties();
    properties.putAll(credentials);
    properties.put("tlsRootCerts", SERVER.get("CERTIFICATE"));
    return DriverManager.getConnection("jdbc:arrow-flight-sql://" + SERVER.get("ADDRESS"), properties);
  }

  static Connection connect() throws SQLException {
    return connect(Map.of("user", SERVER.get("LOGIN"), "password", SERVER.get("PASSWORD")));
  }

  /** The driver's getObject does not know timestamps with a time zone. */
  static Object value(ResultSet result, int column) throws SQLException {
    boolean zoned = result.getMetaData().getColumnType(column) == Types.TIMESTAMP_WITH_TIMEZONE;
    return zoned ? result.getTimestamp(column) : result.getObject(column);
  }

  /** Returns each row as its values, or the named ones, with spaces between. */
  static List<String> rows(ResultSet result, String... columns) throws SQLException {
    try (result) {
      List<String> rows = new ArrayList<>();
      while (result.next()) {
        List<String> values = new ArrayList<>();
        for (int i = 0; i < (columns.length > 0 ? columns.length : result.getMetaData().getColumnCount()); i++) {
          values.add(String.valueOf(value(result, columns.length > 0 ? result.findColumn(columns[i]) : i + 1)));
        }
        rows.add(String.join(" ", values));
      }
      return rows;
    }
  }

  List<String> query(String sql) throws SQLException {
    return rows(statement.executeQuery(sql));
  }

  @BeforeEach
  void open() throws SQLException {
    connection = connect();
    statement = connection.createStatement();
    statement.executeUpdate("CREATE TABLE t (id bigint NOT NULL, tag text, price numeric(9, 2))");
  }

  @AfterEach
  void close() throws SQLException {
    try (Connection closing = connection) {
      statement.executeUpdate("DROP TABLE t");
      statement.close();
    }
  }

  @Test
  void aSelectIsAQuery() throws SQLException {
    assertEquals(List.of("42"), rows(statement.executeQuery("SELECT 42 AS n"), "n"));
    assertTrue(statement.execute("SELECT id, tag FROM t"));
    assertFalse(statement.getResultSet().next());
    try (PreparedStatement select = connection.prepareStatement("SELECT id, tag FROM t")) {
      assertEquals(2, select.executeQuery().getMetaData().getColumnCount());
    }
  }

  @Test
  void aWriteRunsOnceHoweverItIsSent() throws SQLException {
    assertEquals(2, statement.executeUpdate("INSERT INTO t (id) VALUES (1), (2)"));
    statement.execute("INSERT INTO t (id) VALUES (3)");
    try (PreparedStatement insert = connection.prepareStatement("INSERT INTO t (id) VALUES (?)")) {
      insert.setLong(1, 4);
      insert.execute(); // The driver sends this as a query.
      insert.setLong(1, 5);
      assertEquals(1, insert.executeUpdate());
    }
    assertEquals(1, statement.executeUpdate("DELETE FROM t WHERE id = 2"));
    assertEquals(List.of("1", "3", "4", "5"), query("SELECT id FROM t ORDER BY id"));
  }

  @Test
  void aBatchIsStoredWholeOrNotAtAll() throws SQLException {
    try (PreparedStatement insert = connection.prepareStatement("INSERT INTO t VALUES (?, ?, ?)")) {
      for (int id = 0; id < 1000; id++) {
        insert.setLong(1, id);
        insert.setString(2, id % 10 == 0 ? null : "'); DROP TABLE t; -- é" + id);
        insert.setBigDecimal(3, BigDecimal.valueOf(id, 2));
        insert.addBatch();
      }
      insert.executeBatch();
    }
    try (PreparedStatement insert = connection.prepareStatement("INSERT INTO t (id) VALUES (?)")) {
      insert.setLong(1, 1000);
      insert.addBatch();
      insert.setNull(1, Types.BIGINT);
      insert.addBatch();
      assertThrows(Exception.class, insert::executeBatch);
    }
    assertEquals(List.of("1000 900 4995.00"), query("SELECT count(*), count(tag), sum(price) FROM t"));
    assertEquals(List.of("'); DROP TABLE t; -- é7"), query("SELECT tag FROM t WHERE id = 7"));
  }

  @Test
  void aPreparedQueryTakesNewParametersAndSeesNewRows() throws SQLException {
    try (PreparedStatement select = connection.prepareStatement("SELECT id FROM t WHERE id>=? AND tag<>? ORDER BY id")) {
      ParameterMetaData parameters = select.getParameterMetaData();
      assertEquals(List.of(Types.BIGINT, Types.VARCHAR), List.of(parameters.getParameterType(1), parameters.getParameterType(2)));
      statement.executeUpdate("INSERT INTO t (id, tag) VALUES (1, 'a'), (2, '?'), (3, 'b')");
      select.setInt(1, 2);
      select.setString(2, "a");
      assertEquals(List.of("2", "3"), rows(select.executeQuery()));
      select.setLong(1, 0);
      select.setString(2, "?");
      assertEquals(List.of("1", "3"), rows(select.executeQuery()));
      select.setNull(2, Types.VARCHAR);
      assertEquals(List.of(), rows(select.executeQuery()));
    }
  }

  @Test
  void aDecimalParameterHasTheScaleOfItsColumn() throws SQLException {
    statement.executeUpdate("INSERT INTO t (id, price) VALUES (1, 1.50), (2, 30.00), (3, 30.01)");
    try (PreparedStatement select = connection.prepareStatement("SELECT id FROM t WHERE price > ? ORDER BY id")) {
      select.setBigDecimal(1, new BigDecimal("30.00"));
      assertEquals(List.of("3"), rows(select.executeQuery()));
    }
  }

  @Test
  void valuesOfEveryTypeComeBack() throws SQLException {
    statement.executeUpdate(
        "CREATE TEMP TABLE v (b boolean, s smallint, i int, l bigint, r real, d double precision, n numeric(38, 10),"
            + " t text, y bytea, day date, clock time, at timestamp, zoned timestamptz)");
    Timestamp at = Timestamp.valueOf("2001-09-09 01:46:40.123");
    Object[] values = {
      true, Short.MIN_VALUE, Integer.MIN_VALUE, Long.MAX_VALUE, 1.5, 0.1 + 0.2, new BigDecimal("-1234567890123456789012345678.0123456789"),
      "東京", new byte[] {0, -1}, Date.valueOf("1969-07-20"), Time.valueOf("20:17:40"), at, at
    };
    try (PreparedStatement insert = connection.prepareStatement("INSERT INTO v VALUES (?" + ", ?".repeat(values.length - 1) + ")")) {
      for (Object[] row : List.of(values, new Object[values.length])) {
        for (int i = 0; i < row.length; i++) {
          if (row[i] instanceof byte[] bytes) {
            insert.setBytes(i + 1, bytes);
          } else {
            insert.setObject(i + 1, row[i]);
          }
        }
        assertEquals(1, insert.executeUpdate());
      }
    }
    try (ResultSet result = statement.executeQuery("SELECT * FROM v")) {
      for (Object[] row : List.of(values, new Object[values.length])) {
        assertTrue(result.next());
        Object[] read = new Object[row.length];
        for (int i = 0; i < row.length; i++) {
          read[i] = value(result, i + 1);
        }
        assertArrayEquals(row, read);
      }
    }
  }

  /** The driver binds milliseconds whatever the parameter's unit. test_java.py checks the ticks that are stored. */
  @Test
  void aTimestampKeepsItsInstant() throws SQLException {
    try (PreparedStatement insert = connection.prepareStatement("INSERT INTO micros VALUES (?)")) {
      insert.setTimestamp(1, Timestamp.valueOf("2001-09-09 01:46:40"));
      insert.executeUpdate();
    }
    try (PreparedStatement select = connection.prepareStatement("SELECT * FROM micros WHERE moment = ?")) {
      select.setTimestamp(1, Timestamp.valueOf("2001-09-09 01:46:40"));
      assertEquals(List.of("2001-09-09 01:46:40.0"), rows(select.executeQuery()));
    }
  }

  /** test_java.py uploads these in Arrow forms that the driver has no reader for. */
  @Test
  void uploadedFormsAreReadable() {
    Map<String, String> expected =
        Map.of("dictionary", "kale", "decimal32", "-9999999.99", "decimal64", "-9999999.9900", "string_view", "", "list_view", "[1,null]");
    assertAll(
        expected.entrySet().stream()
            .map(e -> () -> assertEquals(e.getValue(), query("SELECT \"" + e.getKey() + "\" FROM samples").get(0), e.getKey())));
  }

  @Test
  void unsignedIntegersKeepTheirValues() throws SQLException {
    assertEquals(List.of("255 65535 4294967295 18446744073709551615"),
        query("SELECT max(uint8), max(uint16), max(uint32), max(uint64) FROM samples"));
  }

  @Test
  void everyUploadedColumnIsDescribedAndRead() throws SQLException {
    List<String> columns = rows(connection.getMetaData().getColumns(null, null, "samples", null), "COLUMN_NAME");
    assertTrue(columns.size() > 50, columns.toString());
    assertAll(
        columns.stream()
            .map(name -> () -> {
              try {
                assertEquals(7, query("SELECT \"" + name + "\" FROM samples").size());
              } catch (Exception e) {
                throw new AssertionError(name + ": " + e, e);
              }
            }));
  }

  @Test
  void resultsDescribeTheirColumns() throws SQLException {
    try (ResultSet result = statement.executeQuery("SELECT * FROM t")) {
      ResultSetMetaData columns = result.getMetaData();
      assertEquals("BIGINT", columns.getColumnTypeName(1));
      assertEquals(ResultSetMetaData.columnNoNulls, columns.isNullable(1));
      assertEquals(List.of(Types.DECIMAL, 9, 2), List.of(columns.getColumnType(3), columns.getPrecision(3), columns.getScale(3)));
    }
  }

  @Test
  void aLongResultKeepsItsOrder() throws SQLException {
    long next = 500_000;
    try (ResultSet result = statement.executeQuery("SELECT n FROM numbers ORDER BY n DESC")) {
      while (result.next()) {
        assertEquals(--next, result.getLong(1));
      }
    }
    assertEquals(0, next);
  }

  @Test
  void anErrorIsExplainedAndTheConnectionLives() throws SQLException {
    SQLException error = assertThrows(SQLException.class, () -> query("SELECT prise FROM t"));
    assertTrue(error.getMessage().contains("\"price\""), error.getMessage());
    assertThrows(Exception.class, () -> query("SELECT 1 / n FROM numbers"));
    assertEquals(List.of("0"), query("SELECT count(*) FROM t"));
  }

  @Test
  void temporaryTablesBelongToAConnection() throws SQLException {
    statement.executeUpdate("CREATE TEMP TABLE numbers AS SELECT 1 AS one");
    assertEquals(List.of("1"), query("SELECT one FROM numbers"));
    try (Connection other = connect();
        Statement theirs = other.createStatement()) {
      assertThrows(SQLException.class, () -> theirs.executeQuery("SELECT one FROM numbers"));
    }
  }

  @Test
  void everyGetterOfTheMetadataAnswers() throws SQLException {
    DatabaseMetaData metadata = connection.getMetaData();
    List<Executable> calls = new ArrayList<>();
    for (Method method : DatabaseMetaData.class.getMethods()) {
      if (method.getName().matches(".*AreVisible|.*AreDetected|supportsResultSetHoldability")) {
        continue; // The driver throws "todo", and asks the server nothing.
      }
      Object[] arguments = Arrays.stream(method.getParameterTypes()).map(type -> argumentOf(method, type)).toArray();
      calls.add(() -> {
        try {
          if (method.invoke(metadata, arguments) instanceof ResultSet result) {
            rows(result);
          }
        } catch (InvocationTargetException e) {
          throw new AssertionError(method.getName() + ": " + e.getCause(), e.getCause());
        }
      });
    }
    assertTrue(calls.size() > 160);
    assertAll(calls);
  }

  static Object argumentOf(Method method, Class<?> type) {
    if (type == int.class) {
      return switch (method.getName()) {
        case "supportsResultSetType" -> ResultSet.TYPE_FORWARD_ONLY;
        case "supportsTransactionIsolationLevel" -> Connection.TRANSACTION_READ_COMMITTED;
        default -> Types.INTEGER;
      };
    }
    return type == boolean.class ? (Object) false : type == String.class ? "t" : type == Class.class ? DatabaseMetaData.class : null;
  }

  @Test
  void theMetadataIsTrue() throws SQLException {
    DatabaseMetaData metadata = connection.getMetaData();
    assertEquals("Warpflight", metadata.getDatabaseProductName());
    assertEquals("\"", metadata.getIdentifierQuoteString());
    assertFalse(metadata.getSQLKeywords().isEmpty());
    assertFalse(metadata.isReadOnly());
    assertFalse(metadata.supportsTransactions());
    assertEquals(List.of("warpflight"), rows(metadata.getCatalogs()));
    assertTrue(rows(metadata.getSchemas()).contains("public warpflight"));
    assertTrue(rows(metadata.getTableTypes()).contains("TABLE"));
    assertEquals(
        List.of("warpflight public t TABLE"),
        rows(metadata.getTables(null, "pub%", "_", new String[] {"TABLE"}), "TABLE_CAT", "TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE"));
    assertEquals(
        List.of("id bigint NO", "tag text YES", "price numeric YES"),
        rows(metadata.getColumns("warpflight", "public", "t", "%"), "COLUMN_NAME", "TYPE_NAME", "IS_NULLABLE"));
    assertEquals(List.of("9 2"), rows(metadata.getColumns(null, null, "t", "price"), "COLUMN_SIZE", "DECIMAL_DIGITS"));
    assertEquals(List.of(), rows(metadata.getPrimaryKeys(null, null, "t")));
  }

  @Test
  void aPasswordOrATokenIsNeeded() throws SQLException {
    try (Connection byToken = connect(Map.of("token", SERVER.get("TOKEN")));
        Statement theirs = byToken.createStatement()) {
      assertEquals(List.of("0"), rows(theirs.executeQuery("SELECT count(*) FROM t")));
    }
    for (Map<String, String> refused :
        List.of(Map.<String, String>of(), Map.of("token", "mistaken"), Map.of("user", SERVER.get("LOGIN"), "password", "mistaken"))) {
      Exception error = assertThrows(Exception.class, () -> {
        try (Connection theirs = connect(refused)) {
          theirs.createStatement().executeQuery("SELECT * FROM t");
        }
      });
      assertTrue(error.toString().contains("password"), error.toString());
    }
  }
}
