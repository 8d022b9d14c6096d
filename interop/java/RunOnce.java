import java.io.IOException;
import java.util.List;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.util.ConverterUtils;

/**
 * Runs an application of one attempt, whose AM only adds its container's id to the file that the
 * argument names. With Kerberos, it then prints a new delegation token of the manager's.
 */
final class RunOnce {
  private RunOnce() {}

  public static void main(String[] args) throws IOException, InterruptedException, YarnException {
    try (YarnClient client = YarnClient.createYarnClient()) {
      client.init(new YarnConfiguration());
      client.start();
      ApplicationSubmissionContext app =
          client.createApplication().getApplicationSubmissionContext();
      List<String> command = List.of("echo $CONTAINER_ID >> " + args[0]);
      app.setAMContainerSpec(
          ContainerLaunchContext.newInstance(null, null, command, null, null, null));
      app.setResource(Resource.newInstance(1024, 1));
      app.setMaxAppAttempts(1);
      ApplicationId id = client.submitApplication(app);
      while (client.getApplicationReport(id).getFinishTime() == 0) {
        Thread.sleep(100);
      }
      if (UserGroupInformation.isSecurityEnabled()) {
        var token = client.getRMDelegationToken(new Text("yarn"));
        String text = ConverterUtils.convertFromYarn(token, new Text()).encodeToUrlString();
        System.out.println("token " + text);
      }
    }
  }
}
