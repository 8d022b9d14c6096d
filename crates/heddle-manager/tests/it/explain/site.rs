//! Configuration files that can be edited by the keys that an explanation gives.

use std::collections::BTreeMap;
use std::path::Path;

use heddle_config::edit::ConfCopy;
use heddle_config::{Config, Environment, Properties};
use heddle_model::Place;
use heddle_model::settings::{CAPACITY_PREFIX, MONITOR_PREFIX, ManagerSettings};

pub const FAIR: &str = "RM.scheduler.class = \
    org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";
pub const DOMINANT: &str =
    "C.resource-calculator = org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";

#[derive(Clone, Default)]
pub struct Site {
    properties: Properties,
    lines: u32,
    /// The allocation file's elements, by what holds them: a queue, `user NAME`, or nothing.
    elements: BTreeMap<String, BTreeMap<String, String>>,
}

fn place(file: &str, line: u32) -> Place {
    Place::new(Path::new(file), line)
}

impl Site {
    /// Each line is `KEY = VALUE`, or several with `;` between. The keys count as the lines of
    /// `site.xml`, in their order.
    pub fn of(lines: &[&str]) -> Site {
        let prefixes = [
            ("C.", CAPACITY_PREFIX),
            ("P.", MONITOR_PREFIX),
            ("F.", "yarn.scheduler.fair."),
            ("RM.", "yarn.resourcemanager."),
        ];
        let mut site = Site::default();
        for entry in lines.iter().flat_map(|line| line.split(';')).filter(|entry| !entry.is_empty())
        {
            let (key, value) = entry.trim().split_once(" = ").unwrap();
            let full = prefixes
                .iter()
                .find_map(|(short, long)| Some(format!("{long}{}", key.strip_prefix(short)?)));
            site.set(full.as_deref().unwrap_or(key), value);
        }
        site
    }

    pub fn set(&mut self, key: &str, value: &str) {
        let Some((name, holder)) = key.strip_prefix('<').and_then(|rest| rest.split_once('>'))
        else {
            self.lines += 1;
            return self.properties.set(key, value, Some(place("site.xml", self.lines)));
        };
        let holder = holder.trim_start_matches(" of ");
        for (end, _) in holder.match_indices('.') {
            self.elements.entry(holder[..end].to_owned()).or_default();
        }
        self.elements
            .entry(holder.to_owned())
            .or_default()
            .insert(name.to_owned(), value.to_owned());
    }

    fn contents(&self, holder: &str) -> String {
        let own = self.elements.get(holder).into_iter().flatten();
        let own = own.map(|(name, value)| format!("<{name}>{value}</{name}>\n"));
        let inner = self.elements.keys().filter(|path| !path.is_empty()).filter_map(|path| {
            let (parent, name) = path.rsplit_once('.').unwrap_or(("", path));
            let (tag, name) = name.split_once(' ').unwrap_or(("queue", name));
            (parent == holder)
                .then(|| format!("<{tag} name='{name}'>\n{}</{tag}>\n", self.contents(path)))
        });
        own.chain(inner).collect()
    }

    fn all_properties(&self) -> Properties {
        let mut properties = self.properties.clone();
        let allocations = format!("<allocations>\n{}</allocations>", self.contents(""));
        properties.set_allocations(&allocations, place("fair.xml", 1));
        properties
    }

    pub fn copy(&self) -> ConfCopy {
        ConfCopy::new(self.all_properties().into(), &Environment::of_user("yarn"))
    }

    /// Panics if the files would be refused.
    pub fn settings(&self) -> ManagerSettings {
        let loaded = Config::from_properties(&self.all_properties(), &Environment::of_user("yarn"));
        loaded.into_result().unwrap_or_else(|error| panic!("{error}")).0.manager
    }
}
