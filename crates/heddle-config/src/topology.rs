//! How a host's rack is found.

use std::collections::BTreeMap;
use std::path::PathBuf;

use heddle_model::{Host, Place, Rack, Setting};

use crate::reader::Reader;
use crate::{Diagnostic, files};

const TABLE: &str = "net.topology.table.file.name";

#[derive(Clone, Debug, PartialEq)]
pub enum Topology {
    /// Every host is in [`Rack::UNMAPPED`].
    None,
    /// A program that takes hosts as arguments and prints their racks.
    Script(Setting<PathBuf>),
    /// The rack of each host name or IP address, as the file has them. Other hosts are in
    /// [`Rack::UNMAPPED`].
    Table(BTreeMap<Host, Rack>),
}

pub(crate) fn read(reader: &Reader) -> Topology {
    let Some(class) = reader.trimmed("net.topology.node.switch.mapping.impl") else {
        return script(reader);
    };
    match class.value.strip_prefix("org.apache.hadoop.net.") {
        Some("ScriptBasedMapping" | "ScriptBasedMappingWithDependency") => script(reader),
        Some("TableMapping") => table(reader).map_or(Topology::None, Topology::Table),
        _ => {
            let choices = "org.apache.hadoop.net.ScriptBasedMapping or .TableMapping";
            reader.unknown_choice(&class.origin, &class.value, choices);
            Topology::None
        }
    }
}

fn script(reader: &Reader) -> Topology {
    // A bare name is left for the search of PATH.
    let path =
        |name: String| if name.contains('/') { reader.properties.path(&name) } else { name.into() };
    let name = reader.trimmed("net.topology.script.file.name");
    name.map_or(Topology::None, |name| Topology::Script(name.map(path)))
}

fn table(reader: &Reader) -> Option<BTreeMap<Host, Rack>> {
    let no_racks = |problem: String| {
        let problem = format!("{problem}, so every host is in {}", Rack::UNMAPPED);
        reader.warn(&reader.origin(TABLE), problem, "name a file with lines of HOST /RACK");
    };
    let Some(name) = reader.trimmed(TABLE) else {
        no_racks("is not set".to_owned());
        return None;
    };
    let path = reader.properties.path(&name.value);
    let text = files::read_text(&path)
        .map_err(|error| {
            no_racks(format!("names {}, which cannot be read: {error}", path.display()))
        })
        .ok()?;
    let mut table = BTreeMap::new();
    let mut bad_lines = Vec::new();
    for (line, row) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        match row.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            [first, ..] if first.starts_with('#') => {}
            [host, rack] => drop(table.insert(host.into(), rack_path(rack))),
            _ => bad_lines.push(line),
        }
    }
    if let Some(&line) = bad_lines.first() {
        let message = match bad_lines.len() - 1 {
            0 => "this line of the rack table is ignored".to_owned(),
            more => format!("this line of the rack table is ignored, as are {more} more"),
        };
        let help = "write a host and its rack, with spaces between them and nothing after";
        let place = Place::new(path, line);
        reader.report(Diagnostic::warning(message).at(Some(place)).help(help));
    } else if table.is_empty() {
        no_racks("names a file that lists no host".to_owned());
    }
    Some(table)
}

fn rack_path(name: &str) -> Rack {
    name.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(name).into()
}
