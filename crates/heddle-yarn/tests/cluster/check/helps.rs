//! Following the words of a `help` removes its finding, and adds no error.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;

use heddle_config::edit::{Draft, Edit};

use super::*;

const CAPACITY: &str = "yarn.scheduler.capacity.";

/// A copy of a conf directory, which is edited as its operator would.
struct Operator {
    dir: TempDir,
    message: String,
    /// The file and the line that the finding points at.
    place: Option<(PathBuf, usize)>,
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    let rest = text.split_once(start)?.1;
    Some(rest.split_once(end).filter(|_| !end.is_empty()).map_or(rest, |(inside, _)| inside))
}

fn listed(text: &str) -> impl Iterator<Item = &str> {
    text.split(", ").flat_map(|part| part.split(" and "))
}

impl Operator {
    fn subject(&self) -> &str {
        let length = if self.message.starts_with('<') { 3 } else { 1 };
        self.message
            .match_indices(' ')
            .nth(length - 1)
            .map_or(&self.message, |(end, _)| &self.message[..end])
    }

    fn edit(&self, file: &Path, change: impl FnOnce(&mut String)) {
        let path = self.dir.path().join(file);
        let mut text =
            fs::read_to_string(&path).unwrap_or("<configuration></configuration>".to_owned());
        change(&mut text);
        fs::write(path, text).unwrap();
    }

    /// Replaces the property or the element at a line.
    fn replace_at(&self, line: Option<usize>, new: impl FnOnce(&str) -> String) {
        let (file, own) = self.place.as_ref().unwrap();
        self.edit(file, |text| {
            let document = roxmltree::Document::parse(text).unwrap();
            let is_there = |node: &roxmltree::Node| {
                document.text_pos_at(node.range().start).row as usize == line.unwrap_or(*own)
            };
            let node = document
                .descendants()
                .filter(|node| node.is_element() && node.parent_element().is_some())
                .find(is_there)
                .unwrap();
            let range =
                if node.has_tag_name("name") { node.parent().unwrap() } else { node }.range();
            let new = new(&text[range.clone()]);
            text.replace_range(range, &new);
        });
    }

    fn value(&self) -> String {
        let mut value = String::new();
        self.replace_at(None, |old| {
            value = between(old, "<value>", "</value>").unwrap().to_owned();
            old.to_owned()
        });
        value
    }

    fn remove_where(&self, test: impl Fn(&str) -> bool) {
        for file in ["yarn-site.xml", "capacity-scheduler.xml"] {
            self.edit(Path::new(file), |text| {
                let document = roxmltree::Document::parse(text).unwrap();
                let names = document.descendants().filter(|node| {
                    node.has_tag_name("name") && test(node.text().unwrap_or_default().trim())
                });
                let ranges: Vec<Range<usize>> =
                    names.map(|node| node.parent().unwrap().range()).collect();
                ranges.into_iter().rev().for_each(|range| text.replace_range(range, ""));
            });
        }
    }

    /// `key` is a property's, or `<element>`, or `<element> of QUEUE`.
    fn set(&self, key: &str, value: &str) {
        let Some(name) = between(key, "<", ">") else {
            self.remove_where(|own| own == key);
            let file =
                if key.starts_with(CAPACITY) { "capacity-scheduler.xml" } else { "yarn-site.xml" };
            let property = format!(
                "<property><name>{key}</name><value>{value}</value></property></configuration>"
            );
            return self
                .edit(Path::new(file), |text| *text = text.replace("</configuration>", &property));
        };
        let env = heddle_config::Environment::of_user("yarn");
        let site = fs::read_to_string(self.dir.path().join("yarn-site.xml")).unwrap();
        self.remove_where(|own| own == heddle_config::ALLOCATION_FILE);
        let mut draft = Draft::begin(self.dir.path(), &env).unwrap();
        let updates = [(name.to_owned(), Some(value.to_owned()))].into();
        let edit = match between(key, " of ", "") {
            Some(queue) => Edit::Queue(queue.into(), updates),
            None => Edit::Global(updates),
        };
        draft.edit(&[edit]).unwrap();
        draft.stage().unwrap().commit().unwrap();
        fs::write(self.dir.path().join("yarn-site.xml"), site).unwrap();
    }

    fn move_to<'a>(&self, leaves: impl Iterator<Item = &'a str>, name: &str) {
        let value = self.value();
        self.replace_at(None, |_| String::new());
        leaves.for_each(|leaf| self.set(&format!("{CAPACITY}{leaf}.{name}"), &value));
    }

    /// Does the first thing that `help` says. `leaves` are the configuration's.
    fn follow(&self, help: &str, leaves: &[&str]) {
        let (subject, message) = (self.subject(), &*self.message);
        let starts = |words: &str| help.starts_with(words);
        let part = |start: &str, end: &str| between(help, start, end).unwrap();
        let first_word = |text: &str| text.split([' ', ';', ',']).next().unwrap().to_owned();
        match () {
            () if starts("did you mean ") => {
                self.replace_at(None, |old| old.replace(subject, part("mean ", "?")))
            }
            () if starts("remove it") => self.replace_at(None, |_| String::new()),
            () if starts("remove yarn.") => {
                listed(part("remove ", ";")).for_each(|key| self.remove_where(|own| own == key))
            }
            () if starts("remove its keys") => {
                let prefix = format!("{CAPACITY}{}.", between(message, "no queue ", ",").unwrap());
                self.remove_where(|key| key.starts_with(&prefix));
            }
            () if starts("remove what is left over") => {
                self.remove_where(|key| key.starts_with("yarn.scheduler.fair."))
            }
            () if starts("keep only one of the two") => {
                self.replace_at(
                    between(message, "on line ", " ").map(|line| line.parse().unwrap()),
                    |_| String::new(),
                );
            }
            () if starts("move it to the leaves below") => {
                let (parent, name) = subject[CAPACITY.len()..].rsplit_once('.').unwrap();
                self.move_to(
                    leaves.iter().copied().filter(|leaf| leaf.starts_with(&format!("{parent}."))),
                    name,
                );
            }
            () if starts("move it to ") => {
                let parent = between(message, "as ", " is a parent").unwrap();
                self.move_to(
                    listed(part("move it to ", "")),
                    &subject[CAPACITY.len() + parent.len() + 1..],
                );
            }
            () if starts("in ") => {
                for change in
                    help.split("; ").flat_map(|file| listed(between(file, ", set ", "").unwrap()))
                {
                    change.split_once(" to ").map(|(key, value)| self.set(key, value)).unwrap();
                }
            }
            () if starts("set it to ") => self.set(subject, &first_word(part("set it to ", ""))),
            () if starts("set it on each") => {
                self.set(subject, "-1");
                listed(between(message, "likewise in ", "").unwrap()).for_each(|leaf| {
                    self.set(&format!("{CAPACITY}{leaf}.user-limit-factor"), "-1")
                });
                self.set(part("or set ", " to "), "-1");
            }
            () if starts("set it;") => self.set(subject, "100"),
            () if starts("set that to true") => {
                self.set(between(message, ", as ", " is not").unwrap(), "true")
            }
            () if starts("set ") && help.contains(" to ") => {
                let value = match part(" to ", "") {
                    words if words.starts_with("one space") => " ".to_owned(),
                    words if words.starts_with("the administrators") => "admin".to_owned(),
                    words => first_word(words),
                };
                self.set(part("set ", " to "), &value);
            }
            () if starts("set ") => self.set(part("set ", ","), "10"),
            () if starts("put <") => self.set(&format!("<{}>", part("<", ">")), part(">", "<")),
            () if starts("write one space") => self.set(subject, " "),
            () if starts("write a fraction") => self.set(subject, "0.5"),
            () if starts("write \"") => self.set(subject, part("\"", "\"")),
            () if starts("write ") && help.contains(" in place of ") => {
                let wrong = format!(",{}=", part(" in place of ", ""));
                self.set(
                    subject,
                    &self.value().replace(&wrong, &format!(",{}=", part("write ", " "))),
                );
            }
            () if starts("lower it to the maximum") => {
                let text =
                    fs::read_to_string(self.dir.path().join(&self.place.as_ref().unwrap().0))
                        .unwrap();
                let below =
                    Vec::from_iter(text.lines().skip(self.place.as_ref().unwrap().1)).concat();
                self.set(subject, between(&below, "<maxResources>", "<").unwrap());
            }
            () if starts("spell both") => {
                let [wrong, right] = ["the user \"", "not the \""]
                    .map(|start| between(message, start, "\"").unwrap());
                self.replace_at(None, |old| old.replace(wrong, right));
            }
            () if starts("map to one of its leaves") => {
                let rule = between(message, "has \"", "\"").unwrap();
                let right = format!(
                    "{}:{}",
                    rule.rsplit_once(':').unwrap().0,
                    first_word(part("leaves: ", ""))
                );
                self.replace_at(None, |old| old.replace(rule, &right));
            }
            () if starts("change one or more of them") => {
                let (queue, share) =
                    listed(part(": ", "")).next().unwrap().split_once(' ').unwrap();
                let lacking =
                    100.0 - between(message, "add up to ", ",").unwrap().parse::<f32>().unwrap();
                let parent = between(message, "children of ", " ").unwrap();
                self.set(
                    &format!("{CAPACITY}{parent}.{queue}.capacity"),
                    &(share.parse::<f32>().unwrap() + lacking).to_string(),
                );
            }
            () if starts("create the file") => {
                let name = Path::new(between(message, "names ", ",").unwrap()).file_name().unwrap();
                fs::write(self.dir.path().join(name), "").unwrap();
            }
            () if starts("close each element") => {
                let (wrong, right) =
                    between(message, "closing tag: ", "").unwrap().split_once(" != ").unwrap();
                self.edit(&self.place.as_ref().unwrap().0, |text| {
                    *text = text.replace(&format!("</{wrong}>"), &format!("</{right}>"))
                });
            }
            () => panic!("this test cannot follow {help:?}, for: {message}"),
        }
    }
}

fn copy_of(dir: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in
        dir.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
    {
        fs::write(copy.path().join(file.file_name().unwrap()), fs::read(&file).unwrap()).unwrap();
    }
    copy
}

/// The messages without the lines that they cite, which an edit moves.
fn gists(report: &Value, severity: &str) -> BTreeSet<String> {
    let all = items(&report["diagnostics"]).iter().filter(|found| found["severity"] == severity);
    all.map(gist).collect()
}

fn gist(found: &Value) -> String {
    let parts =
        found["message"].as_str().unwrap().split(':').flat_map(|part| part.split("on line "));
    parts.map(|part| part.trim_start_matches(char::is_numeric)).collect()
}

/// Returns how many helps the configuration has.
pub fn follow_each(dir: &Path, args: &[&str]) -> usize {
    let before = report(copy_of(dir).path(), args);
    let leaves = items(&before["queues"]).iter().filter(|queue| queue["leaf"] == true);
    let leaves = Vec::from_iter(leaves.map(|queue| queue["path"].as_str().unwrap()));
    let with_help = Vec::from_iter(
        items(&before["diagnostics"]).iter().filter(|found| found["help"].is_string()),
    );
    for found in &with_help {
        let place = found["file"]
            .as_str()
            .map(|file| (file.into(), found["line"].as_u64().unwrap() as usize));
        let operator = Operator {
            dir: copy_of(dir),
            message: found["message"].as_str().unwrap().to_owned(),
            place,
        };
        operator.follow(found["help"].as_str().unwrap(), &leaves);
        let after = report(operator.dir.path(), args);
        let is_gone = !gists(&after, found["severity"].as_str().unwrap()).contains(&gist(found));
        assert!(is_gone, "{dir:?}: it stays: {found}");
        assert!(
            gists(&after, "error").is_subset(&gists(&before, "error")),
            "{dir:?}: {found} leads to {}",
            after["diagnostics"]
        );
    }
    with_help.len()
}

fn follow_all_in(folder: &Path, args: &[&str]) {
    let dirs =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    assert!(dirs.map(|dir| follow_each(&dir, args)).sum::<usize>() > 10);
}

#[test]
fn the_helps_for_our_own_mistakes_work() {
    follow_all_in(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("../heddle-config/tests/mistakes"),
        &[],
    );
}

#[test]
#[ignore = "needs the folder that HEDDLE_SAMPLES names"]
fn with_samples_the_helps_for_public_configurations_work() {
    let samples = std::env::var_os("HEDDLE_SAMPLES").expect("HEDDLE_SAMPLES is not set");
    follow_all_in(
        &Path::new(&samples).join("configs/public"),
        &["--memory", "409600", "--vcores", "200"],
    );
}
