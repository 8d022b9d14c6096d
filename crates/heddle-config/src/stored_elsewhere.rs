//! Settings that make Hadoop read its configuration from somewhere other than the conf directory.
//! The directory's files are then stale, old ACLs and all, so they are not served.

use crate::diagnostic::quote;
use crate::reader::Reader;

const STORE: &str = "yarn.scheduler.configuration.store.class";
const PROVIDER: &str = "yarn.resourcemanager.configuration.provider-class";
const PROVIDED_FROM: &str = "yarn.resourcemanager.configuration.file-system-based-store";

/// The Fair Scheduler has no store of its queues.
pub(crate) fn check(reader: &Reader, is_fair: bool) {
    if let Some(store) = reader.trimmed(STORE).filter(|_| !is_fair)
        && !["file", "memory"].contains(&&*store.value.to_ascii_lowercase())
    {
        let problem = format!(
            "is {}, so the queues in force are in that store, which Heddle does not read",
            quote(&store.value)
        );
        let help = "while Hadoop's manager runs, save http://HOST:8088/ws/v1/cluster/scheduler-conf \
                    as capacity-scheduler.xml, unless that file is what you want; then set this key \
                    to memory, with which `yarn schedulerconf` changes the file";
        reader.refuse(&store.origin, problem, help);
    }
    if let Some(class) = reader.trimmed(PROVIDER)
        && class.value != "org.apache.hadoop.yarn.LocalConfigurationProvider"
    {
        let problem = format!(
            "names {}, so the files in force are elsewhere, and Heddle reads only the conf directory",
            quote(&class.value)
        );
        let from = reader.trimmed(PROVIDED_FROM).map_or("/yarn/conf".to_owned(), |path| path.value);
        let help = format!(
            "copy them here, as with `hdfs dfs -get -f '{from}/*' .`, unless these are what you \
             want; then remove this key"
        );
        reader.refuse(&class.origin, problem, help);
    }
}
