import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.util.GenericOptionsParser;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;

/**
 * Runs a stock ResourceManager without its web server, which is slow to start. Once it
 * is active, the working directory has a file {@code active}.
 */
final class ServeWithoutWeb {
  private ServeWithoutWeb() {}

  public static void main(String[] args) throws IOException {
    ResourceManager manager =
        new ResourceManager() {
          @Override
          protected void startWepApp() {}
        };
    manager.init(new GenericOptionsParser(new YarnConfiguration(), args).getConfiguration());
    manager.start();
    Files.createFile(Path.of("active"));
  }
}
