import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/**
 * Creates a table, fills it with a batch, and queries it with a parameter. With a server running, from this folder:
 *
 * <pre>
 * mvn -q dependency:copy-dependencies
 * java --add-opens=java.base/java.nio=ALL-UNNAMED -cp 'target/dependency/*' JdbcExample.java 127.0.0.1:31337
 * </pre>
 */
public class JdbcExample {
  record Order(String city, String price) {}

  static final Order[] ORDERS = {
    new Order("Lima", "20.00"), new Order("Oslo", "35.50"), new Order("Lima", "105.25"), new Order("Lima", "64.00")
  };

  public static void main(String[] arguments) throws SQLException {
    // The driver speaks TLS unless it is told not to.
    String url = "jdbc:arrow-flight-sql://" + arguments[0] + "?useEncryption=false";
    try (Connection connection = DriverManager.getConnection(url);
        Statement statement = connection.createStatement()) {
      statement.executeUpdate("CREATE TABLE example_orders (city text, price numeric(9, 2))");

      try (PreparedStatement insert = connection.prepareStatement("INSERT INTO example_orders VALUES (?, ?)")) {
        for (Order order : ORDERS) {
          insert.setString(1, order.city());
          insert.setBigDecimal(2, new BigDecimal(order.price()));
          insert.addBatch();
        }
        insert.executeBatch();
      }

      String sql = "SELECT city, sum(price) AS total FROM example_orders WHERE price > ? GROUP BY city ORDER BY city";
      try (PreparedStatement totals = connection.prepareStatement(sql)) {
        totals.setBigDecimal(1, new BigDecimal("30.00")); // The driver needs the scale of the column.
        try (ResultSet rows = totals.executeQuery()) {
          while (rows.next()) {
            System.out.println(rows.getString("city") + " " + rows.getBigDecimal("total"));
          }
        }
      }
      statement.executeUpdate("DROP TABLE example_orders");
    }
  }
}
