//! The default realm, which the rule `DEFAULT` needs even on a machine without Kerberos's library.

use std::path::{Path, PathBuf};

use crate::{Environment, files};

const MOST_FILES: usize = 256;

/// As in MIT's library, the first value counts.
pub(crate) fn default_realm(env: &Environment) -> Option<String> {
    let paths = env.variables.get("KRB5_CONFIG").map_or("/etc/krb5.conf", String::as_str);
    let mut files_left = MOST_FILES;
    paths.split(':').find_map(|path| in_file(Path::new(path), &mut files_left))
}

fn in_file(path: &Path, files_left: &mut usize) -> Option<String> {
    *files_left = files_left.checked_sub(1)?;
    let mut is_in_defaults = false;
    files::read_text(path).ok()?.lines().map(str::trim).find_map(|line| {
        if line.starts_with('[') {
            is_in_defaults = line.starts_with("[libdefaults]");
        }
        match line.split_once([' ', '\t']) {
            Some(("include", file)) => in_file(Path::new(file.trim()), files_left),
            Some(("includedir", dir)) => {
                included(dir.trim()).iter().find_map(|file| in_file(file, files_left))
            }
            _ => {
                let (name, realm) = line.split_once('=')?;
                let is_realm = is_in_defaults && name.trim() == "default_realm";
                is_realm.then(|| realm.trim().trim_matches('"').to_owned())
            }
        }
    })
}

/// The library passes over the files that editors and package managers leave behind.
fn included(dir: &str) -> Vec<PathBuf> {
    let counts = |name: &str| {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        is_plain || name.ends_with(".conf") && !name.starts_with('.')
    };
    let entries = Path::new(dir).read_dir().into_iter().flatten().flatten();
    let entries = entries.filter(|entry| entry.file_name().to_str().is_some_and(counts));
    let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    files.sort();
    files
}
