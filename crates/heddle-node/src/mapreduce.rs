//! Keeps MapReduce from starting what could only fail later, with no word of the cause.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MASTER: &str = "org.apache.hadoop.mapreduce.v2.app.MRAppMaster";
const TASK: &str = "org.apache.hadoop.mapred.YarnChild";
/// As Hadoop's client writes it. Such a job may run wholly inside its AM, with no shuffle.
const UBER: &str = "<name>mapreduce.job.ubertask.enable</name><value>true</value>";
const LARGEST_JOB_FILE: u64 = 32 << 20;

/// `work` is the container's working directory, with its resources in place.
pub fn check(command: &[String], work: &Path) -> io::Result<()> {
    let runs =
        |class| command.iter().flat_map(|part| part.split_whitespace()).any(|word| word == class);
    if runs(TASK) || (runs(MASTER) && !may_be_uber(work)) {
        return Err(io::Error::other(
            "MapReduce needs the shuffle service, which Heddle's embedded node does not have; use a \
             stock NodeManager with mapreduce_shuffle in yarn.nodemanager.aux-services, or set \
             mapreduce.framework.name to local",
        ));
    }
    Ok(())
}

fn may_be_uber(work: &Path) -> bool {
    let mut job = String::new();
    let file = File::open(work.join("job.xml"));
    file.and_then(|file| file.take(LARGEST_JOB_FILE).read_to_string(&mut job)).is_ok()
        && job.contains(UBER)
}
