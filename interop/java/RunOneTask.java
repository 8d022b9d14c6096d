import java.io.IOException;
import java.util.List;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** An AM that runs one task, which exits with 3, and then says that it has succeeded. */
final class RunOneTask {
  private RunOneTask() {}

  public static void main(String[] args) throws IOException, InterruptedException, YarnException {
    AMRMClient<ContainerRequest> manager = AMRMClient.createAMRMClient();
    NMClient nodes = NMClient.createNMClient();
    manager.init(new YarnConfiguration());
    nodes.init(new YarnConfiguration());
    manager.start();
    nodes.start();
    manager.registerApplicationMaster("localhost", 7, "http://localhost:7/running");
    Resource size = Resource.newInstance(2048, 1);
    ContainerRequest request = new ContainerRequest(size, null, null, Priority.newInstance(5));
    manager.addContainerRequest(request);
    while (true) {
      var reply = manager.allocate(0);
      for (Container task : reply.getAllocatedContainers()) {
        manager.removeContainerRequest(request);
        nodes.startContainer(
            task, ContainerLaunchContext.newInstance(null, null, List.of("sh -c 'exit 3'"), null, null, null));
      }
      if (!reply.getCompletedContainersStatuses().isEmpty()) {
        break;
      }
      Thread.sleep(100);
    }
    manager.unregisterApplicationMaster(
        FinalApplicationStatus.SUCCEEDED, "all done", "http://localhost:7/history");
    Runtime.getRuntime().halt(0);
  }
}
