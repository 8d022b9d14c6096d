//! Whether the history is being written, on a manager that keeps one.

use super::bean::Bean;
use crate::Site;
use crate::response_body::object;

pub fn bean(site: &Site) -> Option<Bean> {
    let attributes = object! {
        "tag.Context": "yarn",
        "tag.Hostname": &site.hostname,
        "Working": u32::from(site.server.is_history_working()?),
    };
    Some(Bean::of_manager("HeddleHistory", Vec::new(), attributes))
}
