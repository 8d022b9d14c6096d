import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.GroupMappingServiceProvider;
import org.apache.hadoop.security.alias.CredentialProvider;
import org.apache.hadoop.security.alias.CredentialProviderFactory;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * Prints a line with the groups that Hadoop's mapping gives each user, for each conf directory.
 * The arguments are a credential provider with an alias and a password to put in it first, the
 * users with a line break between them, and the directories.
 */
public class PrintGroups {
  public static void main(String[] args) throws Exception {
    Configuration providers = new Configuration();
    providers.set(CredentialProviderFactory.CREDENTIAL_PROVIDER_PATH, args[0]);
    CredentialProvider provider = CredentialProviderFactory.getProviders(providers).get(0);
    provider.createCredentialEntry(args[1], args[2].toCharArray());
    provider.flush();

    for (int next = 4; next < args.length; next++) {
      // A composite mapping's providers read core-site.xml from the class path again.
      URL[] conf = {new File(args[next]).toURI().toURL()};
      ClassLoader loader = new URLClassLoader(conf, ClassLoader.getSystemClassLoader());
      Thread.currentThread().setContextClassLoader(loader);
      Configuration site = new Configuration();
      Class<?> kind = site.getClass("hadoop.security.group.mapping", null);
      var mapping = (GroupMappingServiceProvider) ReflectionUtils.newInstance(kind, site);
      for (String user : args[3].split("\n")) {
        System.out.println("groups: " + String.join("|", mapping.getGroupsSet(user)));
      }
    }
  }
}
