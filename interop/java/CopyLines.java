import java.io.IOException;
import java.nio.file.Files;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/**
 * A MapReduce job of one map and no reduces. The map waits for the local file that the first
 * argument names, which the client makes only once the AM has told it of that map. If a second
 * argument names the folder that has the input, the client leaves it to others to make that file.
 */
public final class CopyLines extends Mapper<LongWritable, Text, LongWritable, Text> {
  /** For Hadoop, which makes the mappers. */
  public CopyLines() {}

  @Override
  protected void setup(Context context) throws InterruptedException {
    while (!Files.exists(java.nio.file.Path.of(context.getConfiguration().get("signal")))) {
      Thread.sleep(100);
    }
  }

  public static void main(String[] args)
      throws IOException, InterruptedException, ClassNotFoundException {
    Job job = Job.getInstance();
    job.getConfiguration().set("signal", args[0]);
    job.setJarByClass(CopyLines.class);
    job.setMapperClass(CopyLines.class);
    job.setNumReduceTasks(0);
    Path folder = new Path(args.length > 1 ? args[1] : "/");
    Path input = new Path(folder, "numbers");
    var files = input.getFileSystem(job.getConfiguration());
    if (!files.exists(input)) {
      try (var lines = files.create(input)) {
        lines.writeBytes("1\n2\n");
      }
    }
    FileInputFormat.addInputPath(job, input);
    FileOutputFormat.setOutputPath(job, new Path(folder, "copy"));
    job.submit();
    while (job.getTaskReports(TaskType.MAP).length == 0 && !job.isComplete()) {
      Thread.sleep(200);
    }
    System.out.println("The AM reports " + job.getTaskReports(TaskType.MAP).length + " map");
    if (args.length == 1) {
      Files.createFile(java.nio.file.Path.of(args[0]));
    }
    System.exit(job.waitForCompletion(false) ? 0 : 1);
  }
}
