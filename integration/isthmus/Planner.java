import io.substrait.isthmus.SqlToSubstrait;
import io.substrait.isthmus.sql.SubstraitCreateStatementParser;
import io.substrait.plan.PlanProtoConverter;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Plans queries with Isthmus. The first argument is CREATE TABLE statements, and each other one
 * names a file of SQL. Beside FILE it writes FILE.plan, or FILE.error if Isthmus cannot plan it.
 */
public class Planner {
  public static void main(String[] args) throws Exception {
    var catalog = SubstraitCreateStatementParser.processCreateStatementsToCatalog(args[0]);
    for (int i = 1; i < args.length; i++) {
      String sql = Files.readString(Path.of(args[i]));
      try {
        var plan = new PlanProtoConverter().toProto(new SqlToSubstrait().convert(sql, catalog));
        Files.write(Path.of(args[i] + ".plan"), plan.toByteArray());
      } catch (Exception | AssertionError refusal) {
        Files.writeString(Path.of(args[i] + ".error"), refusal.toString());
      }
    }
  }
}
