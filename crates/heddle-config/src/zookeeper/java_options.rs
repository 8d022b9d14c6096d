//! The `-D` options that Hadoop's start scripts would give the ResourceManager's JVM.
//!
//! The scripts are read and never run. Every assignment counts, whatever `if` it is under.

use std::collections::BTreeMap;

use crate::reader::Reader;
use crate::{files, java};

const SCRIPTS: [&str; 2] = ["hadoop-env.sh", "yarn-env.sh"];
/// A variable that is set to itself twice over would double with each line.
const LONGEST_VALUE: usize = 64 << 10;
const MOST_ASSIGNMENTS: usize = 2000;

/// The shell's variables, as the scripts leave them.
pub struct JavaOptions {
    variables: BTreeMap<String, String>,
}

impl JavaOptions {
    pub fn new(variables: BTreeMap<String, String>) -> JavaOptions {
        JavaOptions { variables }
    }

    /// Starts from this process's variables, and reads the scripts of the conf directory.
    pub(crate) fn read(reader: &Reader) -> JavaOptions {
        let mut options = JavaOptions::new(reader.env.variables.clone());
        let Ok(dir) = std::path::absolute(reader.properties.path("")) else { return options };
        for name in ["HADOOP_CONF_DIR", "YARN_CONF_DIR"] {
            options.variables.insert(name.to_owned(), dir.display().to_string());
        }
        for script in SCRIPTS.iter().filter_map(|name| files::read_text(&dir.join(name)).ok()) {
            options.apply(&script);
        }
        options
    }

    /// Carries out the lines of the form `NAME=VALUE` and `export NAME=VALUE`.
    pub fn apply(&mut self, script: &str) {
        let script = script.replace("\r\n", "\n");
        let (mut rest, mut assignments) = (script.as_str(), 0);
        while !rest.is_empty() && assignments < MOST_ASSIGNMENTS {
            let line = rest.trim_start();
            let line = line.strip_prefix("export ").map_or(line, str::trim_start);
            rest = line.trim_start_matches(is_in_name);
            let name = &line[..line.len() - rest.len()];
            let appends = rest.starts_with("+=");
            if let Some(word) = rest.strip_prefix("+=").or(rest.strip_prefix('=')) {
                let mut value = self.get(name).filter(|_| appends).unwrap_or_default().to_owned();
                rest = self.take_word(word, &mut value);
                self.variables.insert(name.to_owned(), value);
                assignments += 1;
            }
            rest = rest.split_once('\n').map_or("", |(_, next)| next);
        }
    }

    /// The value of a system property. As in Java, the last option that sets it counts.
    pub fn property(&self, name: &str) -> Option<&str> {
        // Hadoop's `yarn` command puts the older YARN_OPTS in place of HADOOP_OPTS.
        let common = self.get("YARN_OPTS").or(self.get("HADOOP_OPTS"));
        let all = [self.get("JAVA_TOOL_OPTIONS"), common, self.get("YARN_RESOURCEMANAGER_OPTS")];
        let options = all.into_iter().flatten().flat_map(str::split_whitespace);
        let mut values = options
            .filter_map(|option| option.strip_prefix("-D")?.strip_prefix(name)?.strip_prefix('='));
        values.next_back().map(|value| value.trim_matches(['"', '\'']))
    }

    pub(crate) fn flag(&self, name: &str) -> Option<bool> {
        self.property(name).and_then(java::boolean)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Adds the shell's word at the start of `text` to `value`, and returns what follows it.
    fn take_word<'a>(&self, text: &'a str, value: &mut String) -> &'a str {
        let (mut chars, mut quote) = (text.chars(), None);
        loop {
            let rest = chars.as_str();
            let Some(next) = chars.next() else { return rest };
            match (next, quote) {
                _ if Some(next) == quote => quote = None,
                (_, Some('\'')) => value.push(next),
                ('"' | '\'', None) => quote = Some(next),
                (' ' | '\t' | '\n' | ';', None) => return rest,
                ('\\', _) => value.extend(chars.next().filter(|next| *next != '\n')),
                ('$', _) => chars = self.take_reference(chars.as_str(), value).chars(),
                _ => value.push(next),
            }
        }
    }

    /// As [`JavaOptions::take_word`], for the `NAME`, `{NAME}` or `{NAME:-DEFAULT}` after a `$`.
    fn take_reference<'a>(&self, text: &'a str, value: &mut String) -> &'a str {
        let (reference, rest) = match text.strip_prefix('{') {
            Some(inner) => inner.split_once('}').unwrap_or((inner, "")),
            None => text.split_at(text.len() - text.trim_start_matches(is_in_name).len()),
        };
        let (name, default) = reference.split_once(":-").unwrap_or((reference, ""));
        let found = self.get(name).unwrap_or(default.trim_matches('"'));
        if value.len() + found.len() <= LONGEST_VALUE {
            value.push_str(found);
        }
        rest
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    fn property(script: &str) -> Option<String> {
        let mut options = JavaOptions::new([("CONF".to_owned(), "/conf".to_owned())].into());
        options.apply(script);
        options.property("file").map(str::to_owned)
    }

    #[test]
    fn a_property_is_found_as_the_shell_would_pass_it() {
        for script in [
            "export YARN_RESOURCEMANAGER_OPTS=\"-Xmx1g -Dfile=/conf/a\"",
            "# it's set below\r\nHADOOP_OPTS=\"$HADOOP_OPTS \\\r\n -Dfile=${CONF}/a\" # why\r\n",
            "J='-Dfile='$CONF/a\nif true; then\n  YARN_OPTS+=\" $J\"\nfi\nHADOOP_OPTS=-Dfile=b",
            "YARN_RESOURCEMANAGER_OPTS=-Dfile=${NONE:-/conf}/a\nYARN_OPTS=-Dfile=b",
        ] {
            assert_eq!(property(script).as_deref(), Some("/conf/a"), "{script}");
        }
        for script in
            ["# HADOOP_OPTS=-Dfile=a", "YARN_NODEMANAGER_OPTS=-Dfile=a", "YARN_OPTS=-Dfiles=a"]
        {
            assert_eq!(property(script), None, "{script}");
        }
    }

    #[test]
    fn a_value_cannot_grow_without_bound() {
        let script = format!("A=x\n{}YARN_OPTS=-Dfile=$A", "A=$A$A\n".repeat(100));
        assert!(property(&script).unwrap().len() <= LONGEST_VALUE);
    }
}
