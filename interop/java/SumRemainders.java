import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;

/**
 * A MapReduce job that sums the numbers below 1000 by their remainder of 3, in two maps and two
 * reducers. Its maps wait for the local file that the argument names.
 */
public final class SumRemainders extends Mapper<LongWritable, Text, LongWritable, LongWritable> {
  /** For Hadoop, which makes the mappers. */
  public SumRemainders() {}

  @Override
  protected void map(LongWritable offset, Text line, Context context)
      throws IOException, InterruptedException {
    while (!Files.exists(java.nio.file.Path.of(context.getConfiguration().get("signal")))) {
      Thread.sleep(100);
    }
    long number = Long.parseLong(line.toString());
    context.write(new LongWritable(number % 3), new LongWritable(number));
  }

  public static void main(String[] args)
      throws IOException, InterruptedException, ClassNotFoundException {
    Job job = Job.getInstance();
    job.getConfiguration().set("signal", args[0]);
    FileSystem files = FileSystem.get(job.getConfiguration());
    for (int half = 0; half < 2; half++) {
      try (PrintStream out =
          new PrintStream(files.create(new Path("/in/" + half)), false, StandardCharsets.UTF_8)) {
        for (int number = half; number < 1000; number += 2) {
          out.println(number);
        }
      }
    }
    job.setJarByClass(SumRemainders.class);
    job.setMapperClass(SumRemainders.class);
    job.setReducerClass(LongSumReducer.class);
    job.setNumReduceTasks(2);
    job.setOutputKeyClass(LongWritable.class);
    job.setOutputValueClass(LongWritable.class);
    FileInputFormat.addInputPath(job, new Path("/in"));
    FileOutputFormat.setOutputPath(job, new Path("/out"));
    boolean succeeded = job.waitForCompletion(false);
    for (FileStatus part : files.globStatus(new Path("/out/part-*"))) {
      IOUtils.copyBytes(files.open(part.getPath()), System.out, 4096, false);
    }
    System.exit(succeeded ? 0 : 1);
  }
}
