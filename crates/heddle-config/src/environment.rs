//! What a configuration may ask about the process that reads it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use nix::unistd::{Uid, User};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Environment {
    /// The server's user, who is always an administrator.
    pub user: String,
    pub home: PathBuf,
    pub variables: BTreeMap<String, String>,
}

impl Environment {
    /// The same on every machine: `user`, at home under `/home`, with no variables.
    pub fn of_user(user: &str) -> Environment {
        let home = PathBuf::from("/home").join(user);
        Environment { user: user.to_owned(), home, variables: BTreeMap::new() }
    }

    /// This process's. A user without an account is named by number.
    pub fn current() -> Environment {
        let uid = Uid::effective();
        let account = User::from_uid(uid).ok().flatten();
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Environment {
            user: account.map_or_else(|| uid.to_string(), |account| account.name),
            home: std::env::home_dir().unwrap_or_else(|| "/".into()),
            variables: variables.collect(),
        }
    }

    /// The Java system properties that configurations refer to, some of them set by Hadoop's
    /// start scripts.
    pub(crate) fn system_property(&self, name: &str) -> Option<&str> {
        let variable = |name: &str| self.variables.get(name).map(String::as_str);
        match name {
            "user.name" => Some(&self.user),
            "user.home" => self.home.to_str(),
            "user.dir" => variable("PWD"),
            "java.home" => variable("JAVA_HOME"),
            "java.io.tmpdir" => Some("/tmp"),
            "file.separator" => Some("/"),
            "path.separator" => Some(":"),
            "line.separator" => Some("\n"),
            "hadoop.home.dir" => variable("HADOOP_HOME"),
            "yarn.home.dir" => variable("HADOOP_YARN_HOME").or(variable("HADOOP_HOME")),
            "hadoop.log.dir" | "yarn.log.dir" => variable("HADOOP_LOG_DIR"),
            _ => None,
        }
    }
}
