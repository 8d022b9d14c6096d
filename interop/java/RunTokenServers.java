import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.kms.server.KMSConfiguration;
import org.apache.hadoop.crypto.key.kms.server.KMSWebServer;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.applicationhistoryservice.ApplicationHistoryServer;

/** The servers that issue delegation tokens, in one JVM: HDFS, a KMS and a timeline server. */
final class RunTokenServers {
  private RunTokenServers() {}

  public static void main(String[] args) throws Exception {
    DefaultMetricsSystem.setMiniClusterMode(true);
    NameNode.format(new HdfsConfiguration());
    NameNode names = NameNode.createNameNode(args, new HdfsConfiguration());
    DataNode.createDataNode(args, new HdfsConfiguration());

    // The constructor that takes settings is not public, and main() never returns.
    var kms = KMSWebServer.class.getDeclaredConstructor(Configuration.class, Configuration.class);
    kms.setAccessible(true);
    kms.newInstance(KMSConfiguration.getKMSConf(), new Configuration(false)).start();

    ApplicationHistoryServer timeline = new ApplicationHistoryServer();
    timeline.init(new YarnConfiguration());
    timeline.start();

    while (names.getNamesystem().getNumLiveDataNodes() == 0) {
      Thread.sleep(100);
    }
    System.out.println("The servers are ready");
    names.join();
  }
}
