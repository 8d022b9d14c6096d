//! The conf directory of the manager that a scenario is replayed on.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{self, Path};
use std::{fs, io};

use heddle_config::{
    ALLOCATION_FILE, Address, ClientConfig, Diagnostic, Entry, Properties, to_xml,
};

use super::layout;
use crate::conf::{self, Conf};
use crate::scenario::Edit;
use crate::{Error, Scenario};

/// Marks a directory as ours to rewrite. Its text says whether a refresh has edited it since.
const MARKER: &str = ".heddle-replay";
const PREPARED: &str = "Written by `heddle replay --prepare`, which may overwrite it.\n";
const EDITED: &str = "Edited by a refresh of `heddle replay`. Prepare it again before the next.\n";

const SITE: &str = "yarn-site.xml";
const ALLOCATIONS: &str = "fair-scheduler.xml";
const LABEL_STORE: &str = "node-labels";
const ATTRIBUTE_STORE: &str = "node-labels/attributes";

/// What follows `yarn.resourcemanager.` in the keys that say where a manager listens.
const HOST_KEYS: [&str; 2] = ["hostname", "bind-host"];
const ADDRESS_KEYS: [&str; 5] =
    ["address", "scheduler.address", "resource-tracker.address", "admin.address", "webapp.address"];

/// Writes the conf directory on which to start a manager for `scenario`, and gives any warnings.
///
/// `dir` must be missing, empty, written by an earlier call, or hold only a `yarn-site.xml` of
/// loopback addresses. Those addresses are kept.
pub fn prepare(scenario: &Scenario, dir: &Path) -> Result<Vec<Diagnostic>, Error> {
    let conf = Conf::of(scenario)?;
    if let Some((_, start)) = conf.properties.schedules() {
        let error = Diagnostic::error("schedules go by the date, which a replay cannot set");
        return Err(error
            .at(Some(start.clone()))
            .help("play this scenario with `heddle simulate`")
            .into());
    }
    let dir = path::absolute(dir).map_err(|error| failed("find", dir, error))?;
    let addresses = kept_addresses(&dir)?;
    let mut properties = conf.properties.clone();
    let path = |name: &str| dir.join(name).to_string_lossy().into_owned();
    let mut set = |key: &str, value: &str| properties.set(key, value, None);
    addresses.iter().for_each(|(key, value)| set(key, value));
    set("heddle.hosts-file", "hosts");
    set("heddle.node-labels.start-empty", "true");
    set("net.topology.node.switch.mapping.impl", "org.apache.hadoop.net.TableMapping");
    set("net.topology.table.file.name", &path("racks"));
    if conf.allocations.is_some() {
        set(ALLOCATION_FILE, &path(ALLOCATIONS));
    }
    if !scenario.labels.is_empty() {
        // Stock's default is under /tmp, where one run would find the labels of the last.
        set("yarn.node-labels.fs-store.root-dir", &path(LABEL_STORE));
    }
    set("yarn.node-attribute.fs-store.root-dir", &path(ATTRIBUTE_STORE));
    let (client, _) =
        ClientConfig::from_properties(&properties, &conf::environment()).into_result()?;
    conf.check(scenario, &client.resource_types)?;

    let mut files = site_files(&properties)?;
    files.extend(conf.allocations.map(|text| (ALLOCATIONS, text)));
    files.extend(host_files(scenario));
    fs::create_dir_all(&dir).map_err(|error| failed("create", &dir, error))?;
    write(&dir, MARKER, PREPARED)?;
    files.iter().try_for_each(|(name, text)| write(&dir, name, text))?;
    match fs::remove_dir_all(dir.join(LABEL_STORE)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failed("clear", &dir, error)),
        _ => Ok(conf.warnings),
    }
}

fn failed(verb: &str, path: &Path, error: io::Error) -> Error {
    Error::Play(format!("cannot {verb} {}: {error}", path.display()))
}

/// The address to connect to, if it is on this machine's loopback. No name is looked up.
pub fn loopback(address: &Address) -> Option<SocketAddr> {
    let ip = match address.host.as_str() {
        "localhost" | "0.0.0.0" => Ipv4Addr::LOCALHOST.into(),
        host => host.parse().ok().filter(IpAddr::is_loopback)?,
    };
    Some(SocketAddr::new(ip, address.port))
}

/// The manager's addresses: those that `dir` has on loopback, or else the usual ports there.
fn kept_addresses(dir: &Path) -> Result<Vec<(String, String)>, Error> {
    let names: Vec<_> = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        listing => listing.and_then(|entries| entries.map(|e| Ok(e?.file_name())).collect()),
    }
    .map_err(|error| failed("list", dir, error))?;
    let is_ours = names.iter().any(|name| name == MARKER);
    let foreign = || {
        let message = format!("{} has files that `--prepare` did not write", dir.display());
        Error::from(Diagnostic::error(message).help("name a new or empty directory"))
    };
    if !is_ours && names.iter().any(|name| name != SITE) {
        return Err(foreign());
    }
    let old =
        if names.is_empty() { Properties::new() } else { Properties::read(dir).into_result()?.0 };
    let key = |name: &str| format!("yarn.resourcemanager.{name}");
    let own_keys: Vec<String> =
        HOST_KEYS.iter().chain(&ADDRESS_KEYS).map(|name| key(name)).collect();
    let mut listening = Properties::new();
    for (key, property) in old.iter() {
        if own_keys.iter().any(|own| own == key) {
            listening.set(key, &property.value, property.place.clone());
        } else if !is_ours {
            return Err(foreign());
        }
    }
    let read = |properties: &Properties| -> Result<_, Error> {
        let loaded = ClientConfig::from_properties(properties, &conf::environment());
        let all = loaded.into_result()?.0.addresses;
        Ok([all.client, all.scheduler, all.resource_tracker, all.admin, all.web].map(|a| a.value))
    };
    let mut addresses = Vec::new();
    for ((name, old), usual) in
        ADDRESS_KEYS.iter().zip(read(&listening)?).zip(read(&Properties::new())?)
    {
        let usual = SocketAddr::from((Ipv4Addr::LOCALHOST, usual.port));
        match loopback(&old) {
            None if !is_ours => return Err(foreign()),
            kept => addresses.push((key(name), kept.unwrap_or(usual).to_string())),
        }
    }
    // With no bind-host, each service listens on its own address.
    addresses
        .extend([(key("hostname"), "127.0.0.1".to_owned()), (key("bind-host"), String::new())]);
    Ok(addresses)
}

/// Each property in the file from which stock Hadoop reads it.
fn site_files(properties: &Properties) -> Result<BTreeMap<&'static str, String>, Error> {
    let homes = [
        ("yarn.scheduler.capacity.", "capacity-scheduler.xml"),
        ("yarn.resource-types", "resource-types.xml"),
        ("yarn.", SITE),
        ("heddle.", SITE),
        ("", "core-site.xml"),
    ];
    let home = |key: &str| homes.iter().find(|(start, _)| key.starts_with(start)).map(|h| h.1);
    let file = |(_, name): &(&str, &'static str)| {
        let own = properties.iter().filter(|(key, _)| home(key) == Some(name));
        let text = to_xml(own.map(|(key, property)| Entry::new(key, &property.value)));
        text.map(|text| (*name, text)).map_err(|error| {
            let place = properties.get(&error.key).and_then(|property| property.place.clone());
            Diagnostic::error(error.to_string()).at(place).into()
        })
    };
    homes.iter().map(file).collect()
}

/// The hosts file and the rack table.
fn host_files(scenario: &Scenario) -> [(&'static str, String); 2] {
    // A JVM that is given this file resolves nothing else, and Hadoop looks up its own host.
    let machine = nix::unistd::gethostname().unwrap_or_default();
    let mut hosts = format!("127.0.0.1 localhost {}\n", machine.display());
    let (mut racks, mut listed) = (String::new(), BTreeSet::new());
    for (node, address) in scenario.nodes.iter().zip(layout::addresses(scenario)) {
        let _ = writeln!(hosts, "{address} {}", node.host);
        let _ = writeln!(racks, "{} {}", node.host, node.rack);
        if listed.insert(address) {
            let _ = writeln!(racks, "{address} {}", node.rack);
        }
    }
    [("hosts", hosts), ("racks", racks)]
}

/// A manager that watches its files never sees half of one.
fn write(dir: &Path, name: &str, text: &str) -> Result<(), Error> {
    let (file, draft) = (dir.join(name), dir.join(format!("{name}.new")));
    let written = fs::write(&draft, text).and_then(|()| fs::rename(&draft, &file));
    written.map_err(|error| failed("write", &file, error))
}

/// Refuses a directory that is not as `prepare` left it, if that matters to the scenario.
pub fn check_unedited(dir: &Path, will_edit: bool) -> Result<(), Error> {
    let problem = match fs::read_to_string(dir.join(MARKER)) {
        Ok(text) if text == EDITED => "still has the edits of an earlier replay",
        Err(_) if will_edit => "was not written by `--prepare`, and a refresh would rewrite it",
        _ => return Ok(()),
    };
    let help = "run `heddle replay FILE --prepare DIR`, and start a new manager on DIR";
    Err(Diagnostic::error(format!("{} {problem}", dir.display())).help(help).into())
}

/// Makes a refresh's edit in the files.
pub fn edit(dir: &Path, edit: &Edit, scenario: &Scenario) -> Result<(), Error> {
    let (mut properties, _) = Properties::read(dir).into_result()?;
    conf::apply(&mut properties, edit, scenario);
    let mut files = site_files(&properties)?;
    files.extend(edit.allocations.iter().map(|(text, _)| (ALLOCATIONS, text.clone())));
    write(dir, MARKER, EDITED)?;
    files.iter().try_for_each(|(name, text)| write(dir, name, text))
}
