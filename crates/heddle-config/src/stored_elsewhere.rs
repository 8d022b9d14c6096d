//! Settings that make Hadoop read its configuration from somewhere other than the conf directory.
//! The directory's files are then stale, old ACLs and all, so they are not served.

use crate::diagnostic::quote;
use crate::reader::Reader;

const PROVIDER: &str = "yarn.resourcemanager.configuration.provider-class";
const PROVIDED_FROM: &str = "yarn.resourcemanager.configuration.file-system-based-store";

pub(crate) fn check(reader: &Reader) {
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
