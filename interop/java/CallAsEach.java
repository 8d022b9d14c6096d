import java.io.IOException;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.security.PrivilegedExceptionAction;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ha.HAServiceProtocol;
import org.apache.hadoop.ha.HAServiceProtocol.RequestSource;
import org.apache.hadoop.ha.HAServiceProtocol.StateChangeRequestInfo;
import org.apache.hadoop.ha.protocolPB.HAServiceProtocolClientSideTranslatorPB;
import org.apache.hadoop.ipc.RemoteException;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.ApplicationClientProtocol;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.ipc.YarnRPC;
import org.apache.hadoop.yarn.server.api.ResourceManagerAdministrationProtocol;
import org.apache.hadoop.yarn.server.api.ResourceTracker;
import org.apache.hadoop.yarn.server.api.protocolrecords.*;
import org.apache.hadoop.yarn.server.api.records.NodeHealthStatus;
import org.apache.hadoop.yarn.server.api.records.NodeStatus;
import org.apache.hadoop.yarn.util.ConverterUtils;
import org.apache.hadoop.yarn.util.Records;

/**
 * Calls every method of a secure manager as each kind of caller. The arguments are the directory of
 * the keytabs and the file for the table, which gets a line {@code METHOD CALLER OUTCOME} for each.
 */
final class CallAsEach {
  private static final Resource SIZE = Resource.newInstance(1024, 1);
  private static final NodeId NODE = NodeId.newInstance("localhost", 1);
  private static final Map<Class<?>, String> ADDRESSES =
      Map.of(
          ApplicationClientProtocol.class, YarnConfiguration.RM_ADDRESS,
          ApplicationMasterProtocol.class, YarnConfiguration.RM_SCHEDULER_ADDRESS,
          ResourceTracker.class, YarnConfiguration.RM_RESOURCE_TRACKER_ADDRESS,
          ResourceManagerAdministrationProtocol.class, YarnConfiguration.RM_ADMIN_ADDRESS,
          HAServiceProtocol.class, YarnConfiguration.RM_ADMIN_ADDRESS);

  private final Configuration conf = new YarnConfiguration();
  private final Map<List<Object>, Object> proxies = new HashMap<>();
  private final Path keytabs;
  private final UserGroupInformation owner;
  private final UserGroupInformation node;
  private final ApplicationClientProtocol asOwner;
  private final UserGroupInformation service;
  private final UserGroupInformation proxied;
  private ApplicationId running;
  private ContainerId container;
  private int serial;

  public static void main(String[] args) throws Exception {
    try (PrintStream out = new PrintStream(args[1])) {
      new CallAsEach(Path.of(args[0])).run(out);
    }
    Runtime.getRuntime().halt(0);
  }

  private CallAsEach(Path keytabs) throws Exception {
    this.keytabs = keytabs;
    conf.setInt("ipc.client.connect.max.retries.on.sasl", 0);
    UserGroupInformation.setConfiguration(conf);
    owner = login("alice");
    node = login("nm/localhost");
    service = login("oozie/localhost");
    proxied = UserGroupInformation.createProxyUser("alice", service);
    asOwner = proxy(owner, ApplicationClientProtocol.class);
  }

  private void run(PrintStream out) throws Exception {
    startContainer();
    UserGroupInformation holder = UserGroupInformation.createRemoteUser("holder");
    holder.addToken(
        ConverterUtils.convertFromYarn(delegationToken(), address(ApplicationClientProtocol.class)));
    Map<String, UserGroupInformation> callers = new LinkedHashMap<>();
    callers.put("owner", owner);
    callers.put("stranger", login("bob"));
    callers.put("admin", login("ops"));
    callers.put("proxy", proxied);
    callers.put("impostor", UserGroupInformation.createProxyUser("ops", service));
    callers.put("blocked", login("eve"));
    callers.put("holder", holder);
    callers.put("node", node);
    callers.put("am", master(submit()));
    callers.put("nobody", UserGroupInformation.createRemoteUser("ops"));
    for (var caller : callers.entrySet()) {
      for (Class<?> protocol : ADDRESSES.keySet()) {
        // The AM must register before it allocates, and finish last.
        Map<String, Method> methods = new TreeMap<>();
        for (Method method : protocol.getMethods()) {
          String name = method.getName();
          methods.put(name.startsWith("register") ? "" : name, method);
        }
        for (Method method : methods.values()) {
          String outcome = call(caller.getKey(), caller.getValue(), protocol, method);
          out.println(method.getName() + " " + caller.getKey() + " " + outcome);
        }
      }
    }
  }

  private String call(String name, UserGroupInformation user, Class<?> protocol, Method method)
      throws Exception {
    Object[] arguments = arguments(method);
    // A client sends a bare name only while it believes that the cluster has no Kerberos.
    boolean isSimple = name.equals("nobody");
    believeSimple(isSimple);
    try {
      return describe(method.invoke(proxy(user, protocol), arguments));
    } catch (InvocationTargetException failure) {
      String why = failure.getCause().toString().lines().findFirst().orElse("");
      System.err.println(method.getName() + " " + name + ": " + why);
      return describe(failure.getCause());
    } finally {
      believeSimple(false);
    }
  }

  private void believeSimple(boolean isSimple) {
    if (isSimple == UserGroupInformation.isSecurityEnabled()) {
      conf.set("hadoop.security.authentication", isSimple ? "simple" : "kerberos");
      UserGroupInformation.setConfiguration(conf);
    }
  }

  /** The class that the server named, or that the client has no way to log in to this port. */
  private static String describe(Throwable failure) {
    for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
      if (cause instanceof RemoteException remote) {
        String name = remote.getClassName().replaceAll(".*[.$]", "").replace("Exception", "");
        // Hadoop often sends a refusal inside another exception.
        boolean isDenial = (remote.getClassName() + remote.getMessage()).contains("AccessControlException");
        return isDenial ? "denied" : name.equals("Authorization") ? "barred" : name;
      }
    }
    boolean hasNoLogin = failure.toString().contains("Client cannot authenticate via");
    return hasNoLogin ? "no-login" : failure.getClass().getName();
  }

  /** What a reply discloses, if that depends on the caller. */
  private String describe(Object reply) {
    if (reply instanceof GetApplicationReportResponse one) {
      return disclosure(one.getApplicationReport());
    }
    if (reply instanceof GetApplicationsResponse all) {
      var reports = all.getApplicationList().stream();
      var found = reports.filter(report -> report.getApplicationId().equals(running)).findAny();
      return found.map(CallAsEach::disclosure).orElse("hidden");
    }
    return "ok";
  }

  private static String disclosure(ApplicationReport report) {
    return (report.getHost().equals("N/A") ? "redacted" : "ok")
        + (report.getClientToAMToken() == null ? "" : "+client")
        + (report.getAMRMToken() == null ? "" : "+am");
  }

  /** A call that changes an application gets a new one of the owner's. */
  private Object[] arguments(Method method) throws Exception {
    if (method.getParameterCount() == 0) {
      return new Object[0];
    }
    ApplicationAttemptId attempt = ApplicationAttemptId.newInstance(running, 1);
    NodeId newNode = NodeId.newInstance("localhost", 100 + ++serial);
    Object request =
        switch (method.getName()) {
          case "submitApplication" -> submission();
          case "getApplicationReport" -> GetApplicationReportRequest.newInstance(running);
          case "getApplicationAttempts" -> GetApplicationAttemptsRequest.newInstance(running);
          case "getApplicationAttemptReport" -> GetApplicationAttemptReportRequest.newInstance(attempt);
          case "getContainers" -> GetContainersRequest.newInstance(attempt);
          case "getContainerReport" -> GetContainerReportRequest.newInstance(container);
          case "signalToContainer" ->
              SignalContainerRequest.newInstance(container, SignalContainerCommand.OUTPUT_THREAD_DUMP);
          case "forceKillApplication" -> KillApplicationRequest.newInstance(submit());
          case "failApplicationAttempt" ->
              FailApplicationAttemptRequest.newInstance(ApplicationAttemptId.newInstance(submit(), 1));
          case "moveApplicationAcrossQueues" ->
              MoveApplicationAcrossQueuesRequest.newInstance(submit(), "other");
          case "updateApplicationPriority" ->
              UpdateApplicationPriorityRequest.newInstance(running, Priority.newInstance(0));
          case "updateApplicationTimeouts" ->
              UpdateApplicationTimeoutsRequest.newInstance(
                  running, Map.of(ApplicationTimeoutType.LIFETIME, "2200-01-01T00:00:00.000+0000"));
          case "getQueueInfo" -> GetQueueInfoRequest.newInstance("default", false, false, false);
          case "getDelegationToken" -> GetDelegationTokenRequest.newInstance("yarn");
          case "renewDelegationToken" -> RenewDelegationTokenRequest.newInstance(delegationToken());
          case "cancelDelegationToken" -> CancelDelegationTokenRequest.newInstance(delegationToken());
          case "registerApplicationMaster" -> RegisterApplicationMasterRequest.newInstance("h", 1, "");
          case "finishApplicationMaster" ->
              FinishApplicationMasterRequest.newInstance(FinalApplicationStatus.SUCCEEDED, "", "");
          case "registerNodeManager" -> registration(newNode);
          case "nodeHeartbeat" -> heartbeat(newNode, 0);
          case "unRegisterNodeManager" -> UnRegisterNodeManagerRequest.newInstance(newNode);
          case "getResourceProfile" -> GetResourceProfileRequest.newInstance("default");
          case "saveFederationQueuePolicy" ->
              SaveFederationQueuePolicyRequest.newInstance(
                  "default", FederationQueueWeight.newInstance("a:1", "a:1", "1"), "policy");
          case "mapAttributesToNodes" ->
              NodesToAttributesMappingRequest.newInstance(AttributeMappingOperationType.ADD, List.of(), false);
          case "getGroupsForUser" -> "alice";
          case "refreshNodes" -> RefreshNodesRequest.newInstance(DecommissionType.NORMAL);
          case "addToClusterNodeLabels" ->
              AddToClusterNodeLabelsRequest.newInstance(List.of(NodeLabel.newInstance("new" + serial)));
          case "removeFromClusterNodeLabels" -> RemoveFromClusterNodeLabelsRequest.newInstance(Set.of());
          case "replaceLabelsOnNode" -> ReplaceLabelsOnNodeRequest.newInstance(Map.of(NODE, Set.of()));
          case "updateNodeResource" ->
              UpdateNodeResourceRequest.newInstance(
                  Map.of(NODE, ResourceOption.newInstance(Resource.newInstance(8192, 8), -1)));
          case "transitionToActive", "transitionToStandby", "transitionToObserver" ->
              new StateChangeRequestInfo(RequestSource.REQUEST_BY_USER);
          default -> Records.newRecord(method.getParameterTypes()[0]);
        };
    return new Object[] {request};
  }

  /** Gives the owner a running application with one container. */
  private void startContainer() throws Exception {
    ResourceTracker tracker = proxy(node, ResourceTracker.class);
    var keys = tracker.registerNodeManager(registration(NODE));
    running = submit();
    var scheduler = proxy(master(running), ApplicationMasterProtocol.class);
    scheduler.registerApplicationMaster(RegisterApplicationMasterRequest.newInstance("h", 1, ""));
    var asks = List.of(ResourceRequest.newInstance(Priority.newInstance(1), "*", SIZE, 1));
    for (int turn = 0; container == null; turn++) {
      var allocate = AllocateRequest.newInstance(turn, 0, turn == 0 ? asks : null, null, null);
      scheduler.allocate(allocate).getAllocatedContainers().forEach(one -> container = one.getId());
      var heartbeat = heartbeat(NODE, turn);
      heartbeat.setLastKnownContainerTokenMasterKey(keys.getContainerTokenMasterKey());
      heartbeat.setLastKnownNMTokenMasterKey(keys.getNMTokenMasterKey());
      tracker.nodeHeartbeat(heartbeat);
      Thread.sleep(50);
    }
  }

  private static RegisterNodeManagerRequest registration(NodeId id) {
    return RegisterNodeManagerRequest.newInstance(
        id, 2, Resource.newInstance(8192, 8), "3.4.2", List.of(), List.of());
  }

  private static NodeHeartbeatRequest heartbeat(NodeId id, int responseId) {
    var health = NodeHealthStatus.newInstance(true, "", 0);
    var status = NodeStatus.newInstance(id, responseId, List.of(), List.of(), health, null, null, null);
    return NodeHeartbeatRequest.newInstance(status, null, null, null);
  }

  private SubmitApplicationRequest submission() throws Exception {
    var context = Records.newRecord(ApplicationSubmissionContext.class);
    context.setApplicationId(
        asOwner.getNewApplication(GetNewApplicationRequest.newInstance()).getApplicationId());
    context.setQueue("default");
    context.setUnmanagedAM(true);
    context.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
    return SubmitApplicationRequest.newInstance(context);
  }

  /** Returns once the attempt waits for its AM. */
  private ApplicationId submit() throws Exception {
    SubmitApplicationRequest request = submission();
    asOwner.submitApplication(request);
    ApplicationId app = request.getApplicationSubmissionContext().getApplicationId();
    await(() -> report(app).getAMRMToken());
    return app;
  }

  /** Hadoop shows an AM's token only to a caller whose full name is the owner's short name. */
  private ApplicationReport report(ApplicationId app) throws Exception {
    var request = GetApplicationReportRequest.newInstance(app);
    var manager = proxy(proxied, ApplicationClientProtocol.class);
    return manager.getApplicationReport(request).getApplicationReport();
  }

  private UserGroupInformation master(ApplicationId app) throws Exception {
    UserGroupInformation master = UserGroupInformation.createRemoteUser("master");
    InetSocketAddress scheduler = address(ApplicationMasterProtocol.class);
    master.addToken(ConverterUtils.convertFromYarn(report(app).getAMRMToken(), scheduler));
    return master;
  }

  /** The owner's, which the nodes' user may renew. */
  private Token delegationToken() throws Exception {
    var request = GetDelegationTokenRequest.newInstance("yarn");
    return asOwner.getDelegationToken(request).getRMDelegationToken();
  }

  private static void await(Callable<Object> probe) throws Exception {
    while (probe.call() == null) {
      Thread.sleep(5);
    }
  }

  private UserGroupInformation login(String principal) throws IOException {
    Path keytab = keytabs.resolve(principal.replace('/', '_') + ".keytab");
    return UserGroupInformation.loginUserFromKeytabAndReturnUGI(principal, keytab.toString());
  }

  private InetSocketAddress address(Class<?> protocol) {
    return conf.getSocketAddr(ADDRESSES.get(protocol), "", 0);
  }

  /** It tries each call once. */
  private <T> T proxy(UserGroupInformation user, Class<T> protocol) throws Exception {
    List<Object> key = List.of(user, protocol);
    if (!proxies.containsKey(key)) {
      PrivilegedExceptionAction<Object> open =
          () ->
              protocol == HAServiceProtocol.class
                  ? new HAServiceProtocolClientSideTranslatorPB(address(protocol), haConf())
                  : YarnRPC.create(conf).getProxy(protocol, address(protocol), conf);
      proxies.put(key, user.doAs(open));
    }
    return protocol.cast(proxies.get(key));
  }

  /** This protocol has a key of its own for the server's principal, which `yarn rmadmin` sets so. */
  private Configuration haConf() {
    Configuration own = new Configuration(conf);
    own.set("hadoop.security.service.user.name.key", conf.get(YarnConfiguration.RM_PRINCIPAL));
    return own;
  }
}
