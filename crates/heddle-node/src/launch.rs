//! Turns a launch context into a working directory and a command.
//!
//! A context's commands and variable values are shell text, and are pasted unescaped, as Hadoop's
//! format demands. The node's own values reach the shell through its environment instead.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use heddle_wire::proto::ContainerLaunchContextProto;
use heddle_wire::{ContainerClaim, Credentials};

use crate::processes::MARK_VARIABLE;
use crate::state::NodeContext;
use crate::{NodeOptions, mapreduce, while_doing};

const SHELL: &str = "/bin/bash";
const SCRIPT: &str = "launch_container.sh";
const TOKEN_FILE: &str = "container_tokens";
/// The logs that take whatever the command does not redirect.
const SHELL_OUTPUT: &str = "prelaunch.out";
pub const SHELL_ERRORS: &str = "prelaunch.err";
/// What `<ADD_OPENS>` stands for from Java 17 on.
const MODULE_OPTIONS: &str = "--add-opens=java.base/java.lang=ALL-UNNAMED \
    --add-exports=java.base/sun.net.dns=ALL-UNNAMED \
    --add-exports=java.base/sun.net.util=ALL-UNNAMED";

/// What every container of the node starts from.
pub struct BaseEnvironment {
    variables: BTreeMap<String, OsString>,
    module_options: &'static str,
}

impl BaseEnvironment {
    pub fn new(options: &NodeOptions) -> BaseEnvironment {
        let inherited = options.inherited_env.iter();
        let inherited = inherited.filter_map(|name| Some((name.clone(), std::env::var_os(name)?)));
        let mut variables: BTreeMap<_, _> = inherited.chain(options.extra_env.clone()).collect();
        // Frameworks start `$JAVA_HOME/bin/java`, and many machines have Java only on the path.
        let java_home = variables.get("JAVA_HOME").filter(|home| !home.is_empty());
        let java_home = java_home.map(PathBuf::from).or_else(|| java_on(variables.get("PATH")?));
        let version = java_home.as_deref().and_then(java_version);
        variables.extend(java_home.map(|home| ("JAVA_HOME".to_owned(), home.into())));
        let module_options = if version >= Some(17) { MODULE_OPTIONS } else { "" };
        BaseEnvironment { variables, module_options }
    }
}

fn java_on(path: &OsString) -> Option<PathBuf> {
    let java = std::env::split_paths(path).find_map(|dir| dir.join("java").canonicalize().ok())?;
    Some(java.parent()?.parent()?.to_owned())
}

fn java_version(home: &Path) -> Option<u32> {
    let release = fs::read_to_string(home.join("release")).ok()?;
    let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=\""))?;
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Where a resource with this key is linked, below the working directory.
pub fn link_name(key: &str) -> io::Result<PathBuf> {
    let name: PathBuf = Path::new(key).components().filter(|p| *p != Component::CurDir).collect();
    let descends = name.components().all(|part| matches!(part, Component::Normal(_)));
    if !descends || name.as_os_str().is_empty() {
        let message = format!("the resource name {key:?} is not inside the container's directory");
        return Err(io::Error::other(message));
    }
    Ok(name)
}

/// Fills the container's working directory. `links` maps names in it to localized resources.
pub fn prepare(
    node: &NodeContext,
    claim: &ContainerClaim,
    context: &ContainerLaunchContextProto,
    links: &BTreeMap<PathBuf, PathBuf>,
) -> io::Result<Command> {
    let (work, logs) = (node.dirs.container(claim.id), node.dirs.logs.container_dir(claim.id));
    let own: BTreeMap<&str, OsString> = BTreeMap::from([
        ("CONTAINER_ID", claim.id.to_string().into()),
        ("NM_HOST", node.id.host.to_string().into()),
        ("NM_PORT", node.id.port.to_string().into()),
        ("NM_HTTP_PORT", node.http_port.to_string().into()),
        ("LOCAL_DIRS", node.dirs.app(claim.id.app()).into()),
        ("LOCAL_USER_DIRS", node.dirs.app(claim.id.app()).into()),
        ("LOG_DIRS", logs.clone().into()),
        ("USER", claim.user.to_string().into()),
        ("LOGNAME", claim.user.to_string().into()),
        ("PWD", work.clone().into()),
        ("HADOOP_TOKEN_FILE_LOCATION", work.join(TOKEN_FILE).into()),
        (MARK_VARIABLE, node.container_mark(claim.id).into()),
    ]);
    let expand = |text: &str| {
        text.replace("<LOG_DIR>", &logs.to_string_lossy())
            .replace("<CPS>", ":")
            .replace("<ADD_OPENS>", node.environment.module_options)
            .replace("{{", "$")
            .replace("}}", "")
    };
    let requested = context.environment.iter().filter(|entry| !own.contains_key(entry.key()));
    let variables = requested.map(|entry| (entry.key(), expand(entry.value()))).collect();
    let script = script(&variables, &expand(&context.command.join(" ")))?;
    let credentials = Credentials::decode(context.tokens()).map_err(io::Error::other)?;

    fs::create_dir_all(work.join("tmp"))?;
    fs::write(work.join(TOKEN_FILE), credentials.encode())?;
    fs::write(work.join(SCRIPT), script)?;
    make_links(&work, links)?;
    mapreduce::check(&context.command, &work)?;

    let mut command = Command::new(SHELL);
    command.arg(work.join(SCRIPT)).current_dir(&work).process_group(0);
    command.env_clear().env("HOME", &work).envs(&node.environment.variables).envs(own);
    command.stdin(Stdio::null());
    command.stdout(File::create(logs.join(SHELL_OUTPUT))?);
    command.stderr(File::create(logs.join(SHELL_ERRORS))?);
    Ok(command)
}

/// All directories come before any link, so that no link is made by way of another.
fn make_links(work: &Path, links: &BTreeMap<PathBuf, PathBuf>) -> io::Result<()> {
    let failure = |name: &Path| while_doing(format!("cannot link the resource {name:?}"));
    for name in links.keys() {
        let parent = name.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(work.join(parent)).map_err(failure(name))?;
    }
    links
        .iter()
        .try_for_each(|(name, target)| symlink(target, work.join(name)).map_err(failure(name)))
}

fn script(variables: &BTreeMap<&str, String>, command: &str) -> io::Result<String> {
    let mut script = String::from("set -e\nexport JVM_PID=\"$$\"\n");
    for name in export_order(variables) {
        if name.is_empty() || identifier(name) != name {
            return Err(io::Error::other(format!(
                "{name:?} cannot be the name of an environment variable; use letters, digits and \
                 underscores, and no digit first"
            )));
        }
        script += &format!("export {name}=\"{}\"\n", variables[name]);
    }
    Ok(script + &format!("exec {SHELL} -c \"{command}\"\n"))
}

/// The shell identifier at the start of `text`.
fn identifier(text: &str) -> &str {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return "";
    }
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default()
}

/// Each variable after those that its value refers to. A cycle is cut where it closes.
fn export_order<'a>(variables: &'a BTreeMap<&str, String>) -> Vec<&'a str> {
    enum Step<'a> {
        Visit(&'a str),
        Export(&'a str),
    }
    let (mut order, mut visited) = (Vec::new(), BTreeSet::new());
    let mut steps: Vec<Step> = variables.keys().rev().map(|name| Step::Visit(name)).collect();
    while let Some(step) = steps.pop() {
        match step {
            Step::Export(name) => order.push(name),
            Step::Visit(name) => {
                let Some(value) = variables.get(name).filter(|_| visited.insert(name)) else {
                    continue;
                };
                steps.push(Step::Export(name));
                let references = value.split('$').skip(1);
                let names = references.map(|rest| identifier(rest.trim_start_matches(['{', '#'])));
                steps.extend(names.map(Step::Visit));
            }
        }
    }
    order
}
