import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.security.PrivilegedExceptionAction;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProviderDelegationTokenExtension.DelegationTokenExtension;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.ipc.RemoteException;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.util.KMSUtil;
import org.apache.hadoop.yarn.api.ApplicationClientProtocol;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.CancelDelegationTokenRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationReportRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetDelegationTokenRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetNewApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.KillApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterRequest;
import org.apache.hadoop.yarn.api.protocolrecords.RenewDelegationTokenRequest;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.LocalResourceVisibility;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.URL;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.TimelineClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.util.ConverterUtils;
import org.apache.hadoop.yarn.util.Records;

/**
 * Uses delegation tokens with Hadoop's own clients, and prints a line "WHAT => OUTCOME" for each
 * try. Its arguments are a folder with the users' keytabs, the URI of a KMS, a file, and the
 * address of a timeline server. Half way it waits for that file, which says that another manager
 * has taken over.
 */
final class UseTokens {
  private static final Configuration CONF = new YarnConfiguration();
  private static final String RENEWER = "rm/localhost@TEST.LOCAL";
  private static UserGroupInformation alice;

  private UseTokens() {}

  private interface Step {
    Object run() throws Exception;
  }

  private interface Call<T> {
    T on(ApplicationClientProtocol manager) throws Exception;
  }

  private static void show(String what, Step step) {
    Object outcome;
    try {
      outcome = step.run();
    } catch (Exception error) {
      Throwable cause = error;
      while (cause instanceof java.lang.reflect.UndeclaredThrowableException) {
        cause = cause.getCause();
      }
      outcome = cause instanceof RemoteException remote ? remote.getClassName() : cause;
    }
    System.out.println(what + " => " + String.valueOf(outcome).lines().findFirst().orElse(""));
  }

  private static <T> T as(UserGroupInformation user, Call<T> call) throws Exception {
    PrivilegedExceptionAction<T> action =
        () -> call.on(ClientRMProxy.createRMProxy(CONF, ApplicationClientProtocol.class));
    return user.doAs(action);
  }

  private static Token<?> issue(UserGroupInformation user, String renewer) throws Exception {
    var request = GetDelegationTokenRequest.newInstance(renewer);
    return ConverterUtils.convertFromYarn(
        as(user, manager -> manager.getDelegationToken(request)).getRMDelegationToken(),
        ClientRMProxy.getRMDelegationTokenService(CONF));
  }

  private static org.apache.hadoop.yarn.api.records.Token forYarn(Token<?> token) {
    return org.apache.hadoop.yarn.api.records.Token.newInstance(
        token.getIdentifier(), token.getKind().toString(), token.getPassword(), "");
  }

  private static boolean renew(UserGroupInformation user, Token<?> token) throws Exception {
    var request = RenewDelegationTokenRequest.newInstance(forYarn(token));
    return as(user, manager -> manager.renewDelegationToken(request)).getNextExpirationTime()
        > System.currentTimeMillis();
  }

  private static boolean cancel(UserGroupInformation user, Token<?> token) throws Exception {
    var request = CancelDelegationTokenRequest.newInstance(forYarn(token));
    return as(user, manager -> manager.cancelDelegationToken(request)) != null;
  }

  private static UserGroupInformation holder(Token<?> token) {
    UserGroupInformation holder = UserGroupInformation.createRemoteUser("holder");
    holder.addToken(token);
    return holder;
  }

  private static Token<?> forged(Token<?> token) {
    return new Token<>(token.getIdentifier(), new byte[20], token.getKind(), token.getService());
  }

  private static Token<?> at(String service, Token<?> token) {
    return new Token<>(
        token.getIdentifier(), token.getPassword(), token.getKind(), new Text(service));
  }

  private static Token<?> fileToken(String scheme, String renewer) throws Exception {
    return FileSystem.get(URI.create(scheme + "://prod"), CONF).getDelegationToken(renewer);
  }

  private static ByteBuffer bytes(Writable writable) throws Exception {
    DataOutputBuffer out = new DataOutputBuffer();
    if (writable instanceof Credentials credentials) {
      credentials.writeTokenStorageToStream(out);
    } else {
      writable.write(out);
    }
    return ByteBuffer.wrap(Arrays.copyOf(out.getData(), out.getLength()));
  }

  /** A submission with an unmanaged AM, which costs no container. */
  private static ApplicationSubmissionContext submission(Token<?>... tokens) throws Exception {
    Credentials credentials = new Credentials();
    for (Token<?> token : tokens) {
      credentials.addToken(new Text(token.getKind() + " " + token.getService()), token);
    }
    var launch = Records.newRecord(ContainerLaunchContext.class);
    launch.setTokens(bytes(credentials));
    var submission = Records.newRecord(ApplicationSubmissionContext.class);
    submission.setAMContainerSpec(launch);
    submission.setUnmanagedAM(true);
    return submission;
  }

  private static ApplicationId submit(
      UserGroupInformation user, ApplicationSubmissionContext submission) throws Exception {
    var request = GetNewApplicationRequest.newInstance();
    ApplicationId app = as(user, manager -> manager.getNewApplication(request)).getApplicationId();
    submission.setApplicationId(app);
    as(user, manager -> manager.submitApplication(SubmitApplicationRequest.newInstance(submission)));
    while (report(user, app).getYarnApplicationState().compareTo(YarnApplicationState.ACCEPTED) < 0) {
      Thread.sleep(100);
    }
    return app;
  }

  private static ApplicationReport report(UserGroupInformation user, ApplicationId app)
      throws Exception {
    var request = GetApplicationReportRequest.newInstance(app);
    return as(user, manager -> manager.getApplicationReport(request)).getApplicationReport();
  }

  private static String state(ApplicationId app) throws Exception {
    ApplicationReport report = report(alice, app);
    return report.getYarnApplicationState() + " " + report.getDiagnostics();
  }

  private static void kill(ApplicationId app) throws Exception {
    var request = KillApplicationRequest.newInstance(app);
    while (!as(alice, manager -> manager.forceKillApplication(request)).getIsKillCompleted()) {
      Thread.sleep(100);
    }
  }

  /** Submits, and gives the state in which that has left the application. */
  private static String attempt(ApplicationSubmissionContext submission) throws Exception {
    ApplicationId app = submit(alice, submission);
    String state = state(app);
    kill(app);
    return state;
  }

  /** Whether the token's server still knows it. */
  private static boolean lives(UserGroupInformation renewer, Token<?> token) throws Exception {
    try {
      return renewer.doAs((PrivilegedExceptionAction<Long>) () -> token.renew(CONF)) > 0;
    } catch (Exception error) {
      // The timeline client reports any refusal as having run out of retries.
      String refusal = "(?s).*(unknown|InvalidToken|status: 403|retries limit exceeded).*";
      for (Throwable cause = error; cause != null; cause = cause.getCause()) {
        if (String.valueOf(cause).matches(refusal)) {
          return false;
        }
      }
      throw error;
    }
  }

  private static String awaitCancel(UserGroupInformation renewer, Token<?> token) throws Exception {
    while (lives(renewer, token)) {
      Thread.sleep(200);
    }
    return "cancelled";
  }

  private static byte[] register(Token<?> token) throws Exception {
    var request = RegisterApplicationMasterRequest.newInstance("localhost", 1, "");
    PrivilegedExceptionAction<ByteBuffer> action =
        () ->
            ClientRMProxy.createRMProxy(CONF, ApplicationMasterProtocol.class)
                .registerApplicationMaster(request)
                .getClientToAMTokenMasterKey();
    return holder(token).doAs(action).array();
  }

  private static boolean isSigned(byte[] key, ApplicationReport report) throws Exception {
    Token<?> token = ConverterUtils.convertFromYarn(report.getClientToAMToken(), (Text) null);
    Mac mac = Mac.getInstance("HmacSHA1");
    mac.init(new SecretKeySpec(key, "HmacSHA1"));
    return Arrays.equals(mac.doFinal(token.getIdentifier()), token.getPassword());
  }

  /** An application that has no token, and whose AM needs a file from HDFS. */
  private static String localize() throws Exception {
    FileSystem files = FileSystem.get(CONF);
    files.create(new Path("/needed")).close();
    FileStatus file = files.getFileStatus(new Path("/needed"));
    var resource =
        LocalResource.newInstance(
            URL.fromPath(file.getPath()),
            LocalResourceType.FILE,
            LocalResourceVisibility.APPLICATION,
            0,
            file.getModificationTime());
    var submission = submission();
    submission.setUnmanagedAM(false);
    submission.setMaxAppAttempts(1);
    submission.setResource(Resource.newInstance(1024, 1));
    submission.getAMContainerSpec().setLocalResources(Map.of("needed", resource));
    submission.getAMContainerSpec().setCommands(List.of("sh -c 'test -f needed && exit 42'"));
    ApplicationId app = submit(alice, submission);
    while (report(alice, app).getFinishTime() == 0) {
      Thread.sleep(100);
    }
    return state(app);
  }

  private static UserGroupInformation logIn(String folder, String name) throws Exception {
    String keytab = folder + "/" + name.replace('/', '_') + ".keytab";
    return UserGroupInformation.loginUserFromKeytabAndReturnUGI(name, keytab);
  }

  private static void useOwnTokens(UserGroupInformation bob) throws Exception {
    Token<?> token = issue(alice, "bob@TEST.LOCAL");
    show("owner", () -> token.decodeIdentifier().getUser().getUserName());
    ApplicationId app = submit(holder(token), submission());
    show("submit with a token", () -> report(alice, app).getUser());
    kill(app);
    show("issue with a token", () -> issue(holder(token), "bob"));
    show("renew with a token", () -> renew(holder(token), token));
    show("log in with a forged token", () -> report(holder(forged(token)), app));
    show("renew as the owner", () -> renew(alice, token));
    show("renew as the renewer", () -> renew(bob, token));
    show("renew a forged token", () -> renew(bob, forged(token)));
    show("cancel as a stranger", () -> cancel(bob, issue(alice, "carol")));
    show("cancel as the owner", () -> cancel(alice, token));
    show("log in with a cancelled token", () -> report(holder(token), app));
    show("renew a cancelled token", () -> renew(bob, token));
  }

  private static void submitBadTokens() throws Exception {
    Token<?> good = fileToken("hdfs", RENEWER);
    show("forged HDFS token", () -> attempt(submission(forged(good))));
    show("another renewer", () -> attempt(submission(fileToken("hdfs", "bob"))));
    show("no renewer", () -> attempt(submission(forged(fileToken("hdfs", "")))));
    show("unknown name service", () -> attempt(submission(at("ha-hdfs:far", good))));
    Configuration far = new Configuration(false);
    for (var entry : CONF.getValByRegex("^dfs\\..*prod|^dfs.nameservices").entrySet()) {
      far.set(entry.getKey().replace("prod", "far"), entry.getValue().replace("prod", "far"));
    }
    far.set("dfs.namenode.kerberos.principal.pattern", "*");
    var sent = submission(at("ha-hdfs:far", good));
    sent.getAMContainerSpec().setTokensConf(bytes(far));
    show("tokens_conf", () -> attempt(sent));
    far.set("padding", "x".repeat(13_000));
    var large = submission();
    large.getAMContainerSpec().setTokensConf(bytes(far));
    show("large tokens_conf", () -> attempt(large));
    Token<?> cancelled = fileToken("hdfs", RENEWER);
    cancelled.cancel(CONF);
    show("cancelled HDFS token", () -> attempt(submission(cancelled)));
  }

  public static void main(String[] args) throws Exception {
    CONF.setBoolean("yarn.timeline-service.enabled", true);
    CONF.set("yarn.timeline-service.webapp.address", args[3].replace("127.0.0.1", "localhost"));
    CONF.set("yarn.timeline-service.http-authentication.type", "kerberos");
    CONF.setInt("yarn.timeline-service.client.max-retries", 0);
    UserGroupInformation.loginUserFromKeytab("alice", args[0] + "/alice.keytab");
    alice = UserGroupInformation.getLoginUser();
    UserGroupInformation bob = logIn(args[0], "bob");
    UserGroupInformation renewer = logIn(args[0], "rm/localhost");
    useOwnTokens(bob);
    submitBadTokens();
    show("fresh token", UseTokens::localize);

    TimelineClient timeline = TimelineClient.createTimelineClient();
    timeline.init(CONF);
    timeline.start();
    var kms = (DelegationTokenExtension) KMSUtil.createKeyProviderFromUri(CONF, URI.create(args[1]));
    Token<?>[] all = {
      fileToken("hdfs", RENEWER),
      fileToken("webhdfs", RENEWER),
      fileToken("swebhdfs", RENEWER),
      kms.getDelegationToken(RENEWER),
      timeline.getDelegationToken(RENEWER),
      issue(alice, RENEWER),
    };
    ApplicationId app = submit(alice, submission(all));
    show("every kind", () -> state(app));
    for (Token<?> token : all) {
      show("forged " + token.getKind(), () -> attempt(submission(forged(token))));
    }
    while (report(alice, app).getAMRMToken() == null) {
      Thread.sleep(100);
    }
    Token<?> master = ConverterUtils.convertFromYarn(report(alice, app).getAMRMToken(), (Text) null);
    byte[] key = register(master);
    show("client token", () -> isSigned(key, report(alice, app)));
    show("client token of a stranger", () -> report(bob, app).getClientToAMToken());
    Token<?> kept = fileToken("hdfs", RENEWER);
    var keeping = submission(kept);
    keeping.setCancelTokensWhenComplete(false);
    ApplicationId keeper = submit(alice, keeping);
    Token<?> own = issue(alice, "bob");
    Token<?> gone = issue(alice, "bob");
    cancel(bob, gone);

    System.out.println("Waiting for the failover");
    while (!Files.exists(java.nio.file.Path.of(args[2]))) {
      Thread.sleep(100);
    }
    show("token after the failover", () -> report(holder(own), app).getUser());
    show("cancelled token after the failover", () -> report(holder(gone), app));
    show("client key after the failover", () -> Arrays.equals(key, register(master)));
    show("client token after the failover", () -> isSigned(key, report(alice, app)));
    kill(keeper);
    for (Token<?> token : all) {
      show("before the end, " + token.getKind(), () -> lives(renewer, token));
    }
    kill(app);
    for (Token<?> token : all) {
      show("after the end, " + token.getKind(), () -> awaitCancel(renewer, token));
    }
    show("token that is to be kept", () -> lives(renewer, kept));
    System.exit(0);
  }
}
