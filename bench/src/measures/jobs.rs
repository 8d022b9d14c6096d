//! What a user waits for: real jobs on one stock NodeManager, with Hadoop's own heartbeats.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};
use heddle_interop::{Layout, LogLevel, StockNode, StockOptions, Tools, output_of, write_site};

use super::{AMPLE_HEAP_MIB, Trial};
use crate::figures::Better::Less;
use crate::figures::Figures;

const SPARK_JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../interop/jobs/first_task.py");

pub fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let (conf, tools) = (trial.conf(), Tools::find()?);
    let (site, queue) = (trial.site(conf)?, conf.shape.queue_of(0));
    let conf_dir = site.conf_dir();
    let jars = format!("{},{}/*", conf_dir.display(), Layout::of_this_build()?.hadoop().display());
    let settings = [
        ("yarn.nodemanager.vmem-check-enabled", "false"),
        ("yarn.nodemanager.aux-services", "mapreduce_shuffle"),
        ("yarn.application.classpath", &jars),
    ];
    site.add_settings(&settings.map(|(key, value)| (key.to_owned(), value.to_owned())))?;
    let _subject = site.start(AMPLE_HEAP_MIB)?;
    let scratch = trial.dir.join("node");
    let _node = StockNode::start(&conf_dir, &StockOptions::new(&site.ports, &scratch))?;

    let mut spark = tools.spark_submit(&conf_dir, &trial.dir)?;
    spark.args(["--queue", &queue, "--num-executors", "1", SPARK_JOB]);
    let mut map_reduce = map_reduce(&tools, &conf_dir, &trial.dir, &queue)?;
    // The first job warms the manager and the node up, and does not count.
    output_of(&mut map_reduce)?;
    for _ in 0..trial.pace.rounds {
        let submitted = SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64();
        let output = output_of(&mut spark)?;
        let ran = output.lines().find_map(|line| line.strip_prefix("first task: "));
        let ran: f64 = ran.context("the Spark job printed no time")?.parse()?;
        figures.add("spark-submit to the first task, s", Less, ran - submitted);

        fs::remove_dir_all(trial.dir.join("copy"))?;
        let started = Instant::now();
        output_of(&mut map_reduce)?;
        figures.add("a MapReduce job of one task, s", Less, started.elapsed().as_secs_f64());
    }
    Ok(())
}

/// The job's input and output are in `dir`.
fn map_reduce(tools: &Tools, conf_dir: &Path, dir: &Path, queue: &str) -> Result<Command> {
    let (options, staging) = (tools.container_options(conf_dir)?, dir.join("staging"));
    let settings = [
        ("mapreduce.framework.name", "yarn"),
        ("mapreduce.job.queuename", queue),
        ("mapreduce.application.classpath", "${yarn.application.classpath}"),
        // By default the client would look only every five seconds.
        ("mapreduce.client.completion.pollinterval", "50"),
        ("mapreduce.admin.map.child.java.opts", &options),
        ("yarn.app.mapreduce.am.admin-command-opts", &options),
        ("yarn.app.mapreduce.am.staging-dir", &staging.to_string_lossy()),
    ];
    write_site(&conf_dir.join("mapred-site.xml"), &settings)?;
    let mut client = tools.hadoop_java(Some(conf_dir), LogLevel::Warn)?;
    client.args(options.split(' ')).arg("org.apache.hadoop.util.RunJar");
    // The map waits for the first path to exist.
    client.arg(tools.jar("CopyLines", dir)?).arg("CopyLines").args([dir, dir]);
    Ok(client)
}
