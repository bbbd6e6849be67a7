import io.substrait.dsl.SubstraitBuilder;
import io.substrait.extension.DefaultExtensionCatalog;
import io.substrait.plan.Plan;
import io.substrait.plan.PlanProtoConverter;
import io.substrait.relation.Rel;
import io.substrait.type.TypeCreator;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.apache.arrow.flight.FlightClient;
import org.apache.arrow.flight.FlightEndpoint;
import org.apache.arrow.flight.FlightInfo;
import org.apache.arrow.flight.FlightStream;
import org.apache.arrow.flight.Location;
import org.apache.arrow.flight.sql.FlightSqlClient;
import org.apache.arrow.flight.sql.FlightSqlClient.ExecuteIngestOptions;
import org.apache.arrow.flight.sql.FlightSqlClient.SubstraitPlan;
import org.apache.arrow.flight.sql.impl.FlightSql.CommandStatementIngest.TableDefinitionOptions;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;

/**
 * Ingests Arrow vectors, and queries them with SQL and with a Substrait plan. With a server running, from this folder:
 *
 * <pre>
 * mvn -q dependency:copy-dependencies
 * java --add-opens=java.base/java.nio=ALL-UNNAMED -cp 'target/dependency/*' FlightSqlExample.java 127.0.0.1:31337
 * </pre>
 */
public class FlightSqlExample {
  public static void main(String[] arguments) throws Exception {
    Location server = new Location("grpc+tcp://" + arguments[0]);
    try (BufferAllocator allocator = new RootAllocator();
        FlightSqlClient client = new FlightSqlClient(FlightClient.builder(allocator, server).build());
        VectorSchemaRoot orders = orders(allocator)) {
      TableDefinitionOptions create =
          TableDefinitionOptions.newBuilder()
              .setIfNotExist(TableDefinitionOptions.TableNotExistOption.TABLE_NOT_EXIST_OPTION_CREATE)
              .setIfExists(TableDefinitionOptions.TableExistsOption.TABLE_EXISTS_OPTION_FAIL)
              .build();
      boolean temporary = true;
      long rows = client.executeIngest(orders, new ExecuteIngestOptions("new_orders", create, temporary, null, null, Map.of()));
      System.out.println("Ingested " + rows + " rows");

      print(client, client.execute("SELECT city, sum(price) AS total FROM new_orders GROUP BY city ORDER BY city"));
      print(client, client.executeSubstrait(ordersIn("new_orders", "Oslo")));
    }
  }

  static VectorSchemaRoot orders(BufferAllocator allocator) {
    String[] cities = {"Lima", "Oslo", "Lima"};
    long[] prices = {20, 35, 50};
    VarCharVector city = new VarCharVector("city", allocator);
    BigIntVector price = new BigIntVector("price", allocator);
    for (int row = 0; row < cities.length; row++) {
      city.setSafe(row, cities[row].getBytes(StandardCharsets.UTF_8));
      price.setSafe(row, prices[row]);
    }
    VectorSchemaRoot orders = VectorSchemaRoot.of(city, price);
    orders.setRowCount(cities.length);
    return orders;
  }

  /** Returns the plan of SELECT * FROM table WHERE city = the given one. */
  static SubstraitPlan ordersIn(String table, String city) {
    SubstraitBuilder b = new SubstraitBuilder(DefaultExtensionCatalog.DEFAULT_COLLECTION);
    List<String> names = List.of("city", "price");
    Rel scan = b.namedScan(List.of(table), names, List.of(TypeCreator.NULLABLE.STRING, TypeCreator.NULLABLE.I64));
    Rel filter = b.filter(input -> b.equal(b.fieldReference(input, 0), b.str(city)), scan);
    Plan plan = b.plan(Plan.Root.builder().input(filter).names(names).build());
    io.substrait.proto.Plan message = new PlanProtoConverter().toProto(plan);
    io.substrait.proto.Version version = message.getVersion();
    return new SubstraitPlan(
        message.toByteArray(), version.getMajorNumber() + "." + version.getMinorNumber() + "." + version.getPatchNumber());
  }

  static void print(FlightSqlClient client, FlightInfo info) throws Exception {
    for (FlightEndpoint endpoint : info.getEndpoints()) {
      try (FlightStream stream = client.getStream(endpoint.getTicket())) {
        while (stream.next()) {
          System.out.print(stream.getRoot().contentToTSVString());
        }
      }
    }
  }
}
