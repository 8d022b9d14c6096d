import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;
import org.apache.hadoop.yarn.client.cli.ApplicationCLI;
import org.apache.hadoop.yarn.client.cli.ClusterCLI;
import org.apache.hadoop.yarn.client.cli.NodeAttributesCLI;
import org.apache.hadoop.yarn.client.cli.NodeCLI;
import org.apache.hadoop.yarn.client.cli.QueueCLI;
import org.apache.hadoop.yarn.client.cli.RMAdminCLI;
import org.apache.hadoop.yarn.client.cli.SchedConfCLI;
import org.apache.hadoop.yarn.client.cli.YarnCLI;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * Runs several {@code yarn} commands in one JVM. The first argument is the file for the transcript,
 * and each further one is a command, such as {@code node -list}.
 */
final class RunCommands {
  private RunCommands() {}

  public static void main(String[] args) throws IOException {
    try (PrintStream out =
        new PrintStream(Files.newOutputStream(Path.of(args[0])), true, StandardCharsets.UTF_8)) {
      System.setOut(out);
      for (String command : Arrays.copyOfRange(args, 1, args.length)) {
        out.println("$ " + command);
        out.println("=> " + run(command.split(" "), out));
      }
    }
    System.exit(0);
  }

  /** The exit code, or the class of the exception. */
  private static String run(String[] words, PrintStream out) {
    Tool tool =
        switch (words[0]) {
          case "node" -> new NodeCLI();
          case "queue" -> new QueueCLI();
          case "cluster" -> new ClusterCLI();
          case "nodeattributes" -> new NodeAttributesCLI();
          case "rmadmin" -> new RMAdminCLI();
          case "schedulerconf" -> new SchedConfCLI();
          default -> new ApplicationCLI();
        };
    if (tool instanceof YarnCLI cli) {
      cli.setSysOutPrintStream(out);
      cli.setSysErrPrintStream(out);
    }
    int first = tool instanceof ApplicationCLI ? 0 : 1;
    try {
      String[] args = Arrays.copyOfRange(words, first, words.length);
      return String.valueOf(ToolRunner.run(new YarnConfiguration(), tool, args));
    } catch (Exception refusal) {
      refusal.printStackTrace();
      return refusal.getClass().getName();
    }
  }
}
