//! The manual's links, and the settings that its guides give.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use heddle_interop::{FAIR_SCHEDULER, write_site};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use tempfile::TempDir;

use crate::harness::{heddle, text};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const ALLOCATIONS: &str = "fair-scheduler.xml";

#[derive(Default)]
struct Page {
    anchors: Vec<String>,
    links: Vec<String>,
    /// The examples that begin with a file's name, each with that name.
    files: Vec<(String, String)>,
}

impl Page {
    fn read(path: &Path) -> Page {
        let (mut page, mut words) = (Page::default(), String::new());
        for event in Parser::new_ext(&fs::read_to_string(path).unwrap(), Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. } | Tag::CodeBlock(_)) => words.clear(),
                Event::Text(more) | Event::Code(more) => words.push_str(&more),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&words)),
                Event::End(TagEnd::CodeBlock) => {
                    let file = words.strip_prefix("<!-- ").and_then(|rest| rest.split_once(" -->"));
                    page.files.extend(file.map(|(name, xml)| (name.to_owned(), xml.to_owned())));
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string())
                }
                _ => {}
            }
        }
        page
    }
}

/// A heading's anchor, as GitHub makes it.
fn anchor(heading: &str) -> String {
    let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
    heading.to_lowercase().replace(is_dropped, "").replace(' ', "-")
}

fn pages_in(dir: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(Path::new(ROOT).join(dir)).unwrap().map(|own| own.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|own| own == "md")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (mut count, mut broken) = (0, Vec::new());
    for path in [".", "docs", "docs/guides"].into_iter().flat_map(pages_in) {
        for link in Page::read(&path).links.iter().filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || Page::read(&target).anchors.iter().any(|own| own == heading);
            if !(target.exists() && (heading.is_empty() || has_heading())) {
                broken.push(format!("{}: {link}", path.display()));
            }
            count += 1;
        }
    }
    assert!(count > 100 && broken.is_empty(), "of {count} links, these are broken: {broken:#?}");
}

/// The files of a reader who has followed a guide so far.
#[derive(Clone, Default)]
struct Conf {
    sites: BTreeMap<String, BTreeMap<String, String>>,
    allocations: Option<String>,
}

impl Conf {
    fn add(&mut self, file: &str, xml: &str) {
        let xml = format!("<configuration>{xml}</configuration>");
        let document = roxmltree::Document::parse(&xml).unwrap();
        for property in document.descendants().filter(|node| node.has_tag_name("property")) {
            let part = |name| property.children().find(|node| node.has_tag_name(name)).unwrap();
            let [key, value] = ["name", "value"].map(|name| part(name).text().unwrap().to_owned());
            self.sites.entry(file.to_owned()).or_default().insert(key, value);
        }
    }

    fn under_fair(&self, allocations: &str) -> Conf {
        let mut site = self.sites["yarn-site.xml"].clone();
        site.insert(FAIR_SCHEDULER.0.to_owned(), FAIR_SCHEDULER.1.to_owned());
        let sites = BTreeMap::from([("yarn-site.xml".to_owned(), site)]);
        Conf { sites, allocations: Some(allocations.to_owned()) }
    }

    fn assert_clean(&self, guide: &Path) {
        let dir = TempDir::new().unwrap();
        for (file, settings) in &self.sites {
            write_site(&dir.path().join(file), &Vec::from_iter(settings)).unwrap();
        }
        if let Some(allocations) = &self.allocations {
            fs::write(dir.path().join(ALLOCATIONS), allocations).unwrap();
        }
        fs::write(dir.path().join("yarn.exclude"), "").unwrap();
        let output = heddle(dir.path()).args(["check", ".", "--strict"]).output().unwrap();
        assert!(output.status.success(), "{}:\n{}", guide.display(), text(&output.stdout));
    }
}

/// The other guides build on the queues of the first. A guide's Fair examples come last.
#[test]
fn check_finds_nothing_wrong_with_the_settings_of_any_guide() {
    let (mut shared, mut count) = (Conf::default(), 0);
    let first = Page::read(&Path::new(ROOT).join("docs/guides/share.md"));
    for (file, xml) in first.files.iter().take_while(|(file, _)| file != ALLOCATIONS) {
        shared.add(file, xml);
    }
    for guide in pages_in("docs/guides") {
        let mut conf = shared.clone();
        for (file, xml) in Page::read(&guide).files {
            if file == ALLOCATIONS {
                conf.assert_clean(&guide);
                conf = shared.under_fair(&xml);
            } else {
                conf.add(&file, &xml);
            }
            count += 1;
        }
        conf.assert_clean(&guide);
    }
    assert!(count > 20, "only {count} examples were found");
}
