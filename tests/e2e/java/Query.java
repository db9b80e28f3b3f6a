import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;

/** Runs the SQL of its argument in a Flink of its own, on loopback, and prints the last statement's rows. */
public class Query {
  public static void main(String[] arguments) throws Exception {
    var settings = new Configuration();
    settings.setString("parallelism.default", "1");
    settings.setString("restart-strategy.type", "none");
    settings.setString("rest.bind-port", "0");
    for (String host : new String[] {"rest.address", "rest.bind-address", "jobmanager.rpc.address",
                                     "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host"})
      settings.setString(host, "127.0.0.1");
    var flink = TableEnvironment.create(settings);
    String[] statements = arguments[0].strip().split(";");
    for (int index = 0; index < statements.length - 1; ++index) flink.executeSql(statements[index]);
    // Collecting the rows here would race with the end of the cluster.
    var print = TableDescriptor.forConnector("print").build();
    flink.sqlQuery(statements[statements.length - 1]).executeInsert(print).await();
  }
}
