//! The manual's links, its commands and flags, and the settings that its guides give.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use heddle_interop::{Example, FAIR_SCHEDULER, ManualPage, output_of, write_site};
use tempfile::TempDir;

use crate::harness::{heddle, text};

const ALLOCATIONS: &str = "fair-scheduler.xml";

/// A heading's anchor, as GitHub makes it.
fn anchor(heading: &str) -> String {
    let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
    heading.to_lowercase().replace(is_dropped, "").replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (mut count, mut broken) = (0, Vec::new());
    for ManualPage { path, links, .. } in ManualPage::all_in(&[".", "docs", "docs/guides"]).unwrap()
    {
        for link in links.iter().filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let headings = || ManualPage::read(&target).unwrap().headings;
            let has_heading = || headings().iter().any(|own| anchor(own) == heading);
            if !(target.exists() && (heading.is_empty() || has_heading())) {
                broken.push(format!("{}: {link}", path.display()));
            }
            count += 1;
        }
    }
    assert!(count > 100 && broken.is_empty(), "of {count} links, these are broken: {broken:#?}");
}

fn flags_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter(|word| word.len() > 2 && word.starts_with("--"))
}

/// Each command with its flags, as `--help` gives them.
fn commands() -> BTreeMap<String, BTreeSet<String>> {
    let help =
        |words: &[&str]| output_of(heddle(Path::new("/")).args(words).arg("--help")).unwrap();
    let list = help(&[]);
    let rows = list.split_once("Commands:\n").unwrap().1.lines().take_while(|row| !row.is_empty());
    let names = rows.filter_map(|row| row.split_whitespace().next()).filter(|name| *name != "help");
    let flags = |name| {
        let help = help(&[name]);
        let rows = help.lines().filter(|row| row.trim_start().starts_with('-'));
        rows.filter_map(|row| flags_in(row).next()).map(str::to_owned).collect()
    };
    names.map(|name| (name.to_owned(), flags(name))).collect()
}

/// What a page has in backticks, and the lines of its examples.
fn code_of(page: &ManualPage) -> Vec<&str> {
    let lines = page.examples.iter().flat_map(|example| match example {
        Example::Command(text) | Example::Text(_, text) => text.lines(),
        Example::File { .. } => "".lines(),
    });
    page.terms.iter().map(String::as_str).chain(lines).collect()
}

#[test]
fn the_manual_has_every_command_and_flag_and_no_other() {
    let (commands, mut faults) = (commands(), BTreeSet::new());
    let mut pages = ManualPage::all_in(&["docs", "docs/guides"]).unwrap();
    pages.push(ManualPage::read("README.md").unwrap());
    let mut unmentioned = commands.clone();
    for page in &pages {
        let code = code_of(page);
        let uses = code.iter().filter_map(|line| {
            let line = line.trim_start_matches("$ ").trim_start_matches("sudo -u yarn ");
            let words = line.strip_prefix("heddle ")?.split(" -- ").next()?;
            Some((words.split(' ').next()?, words)).filter(|(name, _)| *name != "COMMAND")
        });
        for (name, words) in uses {
            let Some(flags) = commands.get(name) else {
                faults.insert(format!("{}: there is no command {name}", page.path.display()));
                continue;
            };
            let strays = flags_in(words).filter(|flag| !flags.contains(*flag));
            faults.extend(
                strays.map(|flag| format!("{}: {name} has no {flag}", page.path.display())),
            );
            // A flag counts as described on any page that names its command.
            for flag in code.iter().flat_map(|line| flags_in(line)) {
                unmentioned.get_mut(name).unwrap().remove(flag);
            }
        }
    }
    let list = ManualPage::read("docs/commands.md").unwrap().terms;
    for (name, flags) in unmentioned {
        if !list.iter().any(|term| term.split(' ').take(2).eq(["heddle", &name])) {
            faults.insert(format!("commands.md lacks {name}"));
        }
        // The manual says that these two take the workload's flags as `what-if` does.
        let is_shared = |flag: &String| {
            ["tune", "convert"].contains(&&*name) && commands["what-if"].contains(flag)
        };
        faults.extend(
            flags
                .iter()
                .filter(|flag| !is_shared(flag))
                .map(|flag| format!("no page has {name} {flag}")),
        );
    }
    assert!(commands["serve"].contains("--conf") && faults.is_empty(), "{faults:#?}");
}

fn files_of(page: &ManualPage) -> impl Iterator<Item = (&str, &str)> {
    page.examples.iter().filter_map(|example| match example {
        Example::File { name, xml } => Some((&**name, &**xml)),
        _ => None,
    })
}

/// The files of a reader who has followed a guide so far.
#[derive(Clone, Default)]
struct Conf {
    sites: BTreeMap<String, BTreeMap<String, String>>,
    allocations: Option<String>,
}

impl Conf {
    fn add(&mut self, file: &str, xml: &str) {
        self.sites.entry(file.to_owned()).or_default().extend(Example::properties(xml).unwrap());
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
    let first = ManualPage::read("docs/guides/share.md").unwrap();
    for (file, xml) in files_of(&first).take_while(|(file, _)| *file != ALLOCATIONS) {
        shared.add(file, xml);
    }
    for guide in ManualPage::all_in(&["docs/guides"]).unwrap() {
        let mut conf = shared.clone();
        for (file, xml) in files_of(&guide) {
            if file == ALLOCATIONS {
                conf.assert_clean(&guide.path);
                conf = shared.under_fair(xml);
            } else {
                conf.add(file, xml);
            }
            count += 1;
        }
        conf.assert_clean(&guide.path);
    }
    assert!(count > 20, "only {count} examples were found");
}
