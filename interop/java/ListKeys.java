import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacitySchedulerConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairSchedulerConfiguration;

/**
 * Prints the keys that Hadoop's jars have, one a line: "default KEY VALUE" for those of
 * yarn-default.xml, "manager KEY" for those in the ResourceManager's classes, and "constant TEXT"
 * for the texts of its two schedulers' configuration classes.
 */
final class ListKeys {
  /** A text of a class file's constant pool, after its tag and its length. */
  private static final Pattern KEY = Pattern.compile("(?s)\\x01\\x00.(yarn\\.[\\w.-]+)");

  /** What Hadoop gives for a key that is declared without a value. */
  private static final String NO_VALUE = "testingforemptydefaultvalue";

  private ListKeys() {}

  public static void main(String[] args) throws IOException, IllegalAccessException {
    Configuration defaults = new Configuration(false);
    defaults.setAllowNullValueProperties(true);
    defaults.addResource("yarn-default.xml");
    for (var entry : defaults) {
      String value = entry.getValue().equals(NO_VALUE) ? "" : entry.getValue();
      System.out.println("default " + entry.getKey() + " " + value.replaceAll("\\s+", " ").trim());
    }

    var source = ResourceManager.class.getProtectionDomain().getCodeSource();
    try (JarFile jar = new JarFile(source.getLocation().getPath())) {
      for (JarEntry entry : Collections.list(jar.entries())) {
        if (entry.getName().endsWith(".class")) {
          byte[] bytes = jar.getInputStream(entry).readAllBytes();
          KEY.matcher(new String(bytes, StandardCharsets.ISO_8859_1))
              .results()
              .forEach(found -> System.out.println("manager " + found.group(1)));
        }
      }
    }

    for (Class<?> keys :
        List.of(CapacitySchedulerConfiguration.class, FairSchedulerConfiguration.class)) {
      for (Field field : keys.getDeclaredFields()) {
        if (Modifier.isStatic(field.getModifiers()) && field.getType() == String.class) {
          field.setAccessible(true);
          System.out.println("constant " + field.get(null));
        }
      }
    }
  }
}
