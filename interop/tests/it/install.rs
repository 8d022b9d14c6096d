//! `cargo install` gives a command that works outside the checkout, and needs only Rust.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use heddle_interop::{Layout, output_of};
use tempfile::TempDir;

use crate::local::LocalCluster;

fn git(dir: &Path, args: &[&str]) -> String {
    let identity =
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"];
    output_of(Command::new("git").current_dir(dir).args(identity).args(args)).unwrap()
}

/// A repository of the files as they are now, committed or not.
fn snapshot(to: &Path) {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let files = git(checkout, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    for file in files.split_terminator('\0').filter(|file| checkout.join(file).is_file()) {
        fs::create_dir_all(to.join(file).parent().unwrap()).unwrap();
        fs::copy(checkout.join(file), to.join(file)).unwrap();
    }
    for args in [&["init"][..], &["add", "--all"], &["commit", "--message", "Snapshot"]] {
        git(to, args);
    }
}

#[test]
#[ignore = "builds Heddle again; run `cargo xtask test`"]
fn installing_from_a_git_url_gives_a_working_command() {
    let scratch = TempDir::new().unwrap();
    let (source, broken) = (scratch.path().join("source"), scratch.path().join("broken"));
    snapshot(&source);
    fs::create_dir(&broken).unwrap();
    for tool in ["protoc", "java", "javac"].map(|name| broken.join(name)) {
        fs::write(&tool, "#!/bin/sh\nexit 1\n").unwrap();
        fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", broken.display(), std::env::var("PATH").unwrap());

    let (url, root) = (format!("file://{}", source.display()), scratch.path().join("root"));
    let mut install = Command::new(env!("CARGO"));
    // An unoptimized build shows the same, in a fraction of the time.
    install
        .args(["install", "--locked", "--debug", "--git", &url, "heddle-yarn", "--root"])
        .arg(&root);
    install.arg("--target-dir").arg(Layout::of_this_build().unwrap().root.join("install"));
    output_of(install.current_dir(scratch.path()).env("PATH", &path).env_remove("JAVA_HOME"))
        .unwrap();
    fs::remove_dir_all(&source).unwrap();
    let cluster = LocalCluster::start(&Command::new(root.join("bin/heddle")));
    assert_eq!(cluster.output(&["run", "--", "echo", "hi"]), "hi\n");
}
