import java.io.IOException;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/** A new HDFS of one NameNode and one DataNode, in one JVM. */
final class RunHdfs {
  private RunHdfs() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    DefaultMetricsSystem.setMiniClusterMode(true);
    NameNode.format(new HdfsConfiguration());
    NameNode names = NameNode.createNameNode(args, new HdfsConfiguration());
    DataNode.createDataNode(args, new HdfsConfiguration());
    while (names.getNamesystem().getNumLiveDataNodes() == 0) {
      Thread.sleep(100);
    }
    System.out.println("HDFS is ready");
    names.join();
  }
}
