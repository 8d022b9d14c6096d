import java.io.IOException;
import java.util.List;
import java.util.function.Function;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.UpdateContainerRequest;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;

/**
 * An AM whose first attempt starts a container, grows it and dies. The second takes it over, shrinks
 * it and stops it, and has the sizes that the node reported as its diagnostics.
 */
final class KeepAndResize {
  private final AMRMClient<ContainerRequest> manager = AMRMClient.createAMRMClient();
  private final NMClient nodes = NMClient.createNMClient();

  public static void main(String[] args) throws IOException, InterruptedException, YarnException {
    new KeepAndResize().run();
    Runtime.getRuntime().halt(0);
  }

  private void run() throws IOException, InterruptedException, YarnException {
    manager.init(new YarnConfiguration());
    nodes.init(new YarnConfiguration());
    manager.start();
    nodes.start();
    List<Container> kept =
        manager.registerApplicationMaster("", -1, "").getContainersFromPreviousAttempts();
    if (kept.isEmpty()) {
      Resource size = Resource.newInstance(1024, 1);
      manager.addContainerRequest(new ContainerRequest(size, null, null, Priority.newInstance(1)));
      Container task = await(AllocateResponse::getAllocatedContainers);
      nodes.startContainer(
          task, ContainerLaunchContext.newInstance(null, null, List.of("sleep 600"), null, null, null));
      nodes.updateContainerResource(resize(task, ContainerUpdateType.INCREASE_RESOURCE, 2048));
      return;
    }
    Container task = kept.get(0);
    String sizes = task.getResource().getMemorySize() + " " + awaitSizeOnNode(task, 2048);
    resize(task, ContainerUpdateType.DECREASE_RESOURCE, 1024);
    sizes += " " + awaitSizeOnNode(task, 1024);
    nodes.stopContainer(task.getId(), task.getNodeId());
    ContainerStatus end = await(AllocateResponse::getCompletedContainersStatuses);
    manager.unregisterApplicationMaster(
        FinalApplicationStatus.SUCCEEDED, sizes + " " + end.getExitStatus(), "");
  }

  private Container resize(Container task, ContainerUpdateType type, int memory)
      throws IOException, InterruptedException, YarnException {
    manager.requestContainerUpdate(
        task,
        UpdateContainerRequest.newInstance(
            task.getVersion(), task.getId(), type, Resource.newInstance(memory, 1), null));
    return await(AllocateResponse::getUpdatedContainers).getContainer();
  }

  private long awaitSizeOnNode(Container task, long memory)
      throws IOException, InterruptedException, YarnException {
    long size = 0;
    for (int tries = 0; tries < 100 && size != memory; tries++) {
      Thread.sleep(100);
      size = nodes.getContainerStatus(task.getId(), task.getNodeId()).getCapability().getMemorySize();
    }
    return size;
  }

  private <T> T await(Function<AllocateResponse, List<T>> part)
      throws IOException, InterruptedException, YarnException {
    while (true) {
      List<T> news = part.apply(manager.allocate(0));
      if (!news.isEmpty()) {
        return news.get(0);
      }
      Thread.sleep(100);
    }
  }
}
