//! A file of host names and addresses that stands in for the system's resolver.

use std::collections::BTreeMap;
use std::net::IpAddr;

use heddle_model::{Host, Place};

use crate::reader::Reader;
use crate::{Diagnostic, files};

pub(crate) fn read(reader: &Reader) -> Option<BTreeMap<Host, IpAddr>> {
    const FORMAT: &str = "write lines of an IP address and its host names, as in /etc/hosts";
    let name = reader.trimmed("heddle.hosts-file")?;
    let path = reader.properties.path(&name.value);
    let unreadable = |error| {
        let problem = format!("names {}, which cannot be read: {error}", path.display());
        reader.reject(&name.origin, problem, FORMAT);
    };
    let text = files::read_text(&path).map_err(unreadable).ok()?;
    let mut hosts = BTreeMap::new();
    for (line, row) in (1..).zip(text.split('\n').flat_map(|row| row.trim_end().split('\r'))) {
        let mut words = row.split('#').next().unwrap_or_default().split_whitespace();
        let Some(first) = words.next() else { continue };
        let Ok(address) = first.parse() else {
            let place = Place::new(path, line);
            let error = Diagnostic::error("this line of the hosts file starts with no IP address");
            reader.report(error.at(Some(place)).help(FORMAT));
            return None;
        };
        for host in words {
            hosts.entry(host.into()).or_insert(address);
        }
    }
    Some(hosts)
}
