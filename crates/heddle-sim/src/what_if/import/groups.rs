//! Users' groups, as `hdfs groups` and `groups` print them.

use std::collections::BTreeMap;

use heddle_config::Diagnostic;
use heddle_model::{GroupName, UserName};

use super::Source;

pub fn read(source: &Source) -> Result<BTreeMap<UserName, Vec<GroupName>>, Diagnostic> {
    let lines = (1..).zip(source.text.lines().flat_map(|line| line.split('\r')).map(str::trim));
    let entry = |(number, line): (usize, &str)| match line.split_once(':') {
        Some((user, groups)) if !user.is_empty() && !groups.contains(':') => {
            let groups = groups.split([' ', '\t', ',']).filter(|group| !group.is_empty());
            Ok((user.trim().into(), groups.map(GroupName::from).collect()))
        }
        _ => Err(source.error_on(number, "this is not a user with their groups").help(
            "write lines such as `ana : analysts staff`, as `hdfs groups USER...` prints them",
        )),
    };
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).map(entry).collect()
}
