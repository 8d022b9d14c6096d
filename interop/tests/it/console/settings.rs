//! A file of queues, read and edited by hand with none of Heddle's code.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use roxmltree::{Document, Node};

const PREFIX: &str = "yarn.scheduler.capacity.";
/// How the name starts of what is no setting: a comment, or an element that nobody knows.
pub const REMARK: &str = "remark";

/// A queue's path and a name. The queue itself has no name.
pub type Key = (String, String);
pub type Settings = BTreeMap<Key, String>;

pub struct QueuesFile {
    pub path: PathBuf,
    pub is_fair: bool,
}

fn elements<'a, 'b>(parent: Node<'a, 'b>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'b>> {
    parent.children().filter(move |own| own.has_tag_name(tag))
}

fn text_of<'a>(parent: Node<'a, '_>, tag: &'a str) -> &'a str {
    elements(parent, tag).next().and_then(|own| own.text()).unwrap_or_default()
}

fn read(parent: Node, path: &str, all: &mut Settings) {
    for node in parent.children().filter(|own| !own.is_text()) {
        let (tag, text) = (node.tag_name().name(), node.text().unwrap_or_default().trim());
        let (queue, name, value) =
            match tag {
                "queue" if node.attribute("name") == Some("root") => {
                    read(node, path, all);
                    continue;
                }
                "queue" => {
                    let path = format!("{path}.{}", node.attribute("name").unwrap());
                    read(node, &path, all);
                    (path, "", "")
                }
                "property" => match text_of(node, "name").strip_prefix(PREFIX) {
                    Some(key) => {
                        let ((queue, name), value) =
                            (key.rsplit_once('.').unwrap(), text_of(node, "value"));
                        if name == "queues" {
                            let names = value.split(',').filter(|own| !own.is_empty());
                            all.extend(names.map(|own| {
                                ((format!("{queue}.{own}"), String::new()), String::new())
                            }));
                            continue;
                        }
                        (queue.to_owned(), name, value)
                    }
                    None => (path.to_owned(), text_of(node, "name"), ""),
                },
                "" | "ours" => (path.to_owned(), text, ""),
                _ => (path.to_owned(), tag, text),
            };
        all.insert((queue, name.to_owned()), value.to_owned());
    }
}

impl QueuesFile {
    pub fn text(&self) -> String {
        fs::read_to_string(&self.path).unwrap()
    }

    pub fn settings(&self) -> Settings {
        let (text, mut all) = (self.text(), Settings::new());
        read(Document::parse(&text).unwrap().root_element(), "root", &mut all);
        all
    }

    /// Puts `new` into a Fair queue, or else at the end of the file, in place of any setting `name`.
    fn put(&self, queue: &str, name: &str, new: &str) {
        let mut text = self.text();
        let document = Document::parse(&text).unwrap();
        let (mut holder, key) = (document.root_element(), format!("{PREFIX}{queue}.{name}"));
        for part in queue.split('.').filter(|_| self.is_fair) {
            // The file need not spell out the root.
            holder = elements(holder, "queue")
                .find(|own| own.attribute("name") == Some(part))
                .unwrap_or(holder);
        }
        let old =
            holder.children().find(|own| own.has_tag_name(name) || text_of(*own, "name") == key);
        let end = holder.range().end;
        let (range, new) = match old {
            Some(old) => (old.range(), new.to_owned()),
            None if text[..end].ends_with("/>") => {
                (end - 2..end, format!(">{new}</{}>", holder.tag_name().name()))
            }
            None => {
                let at = text[..end].rfind("</").unwrap();
                (at..at, format!("{new}\n"))
            }
        };
        text.replace_range(range, &new);
        // The manager must not read half of it.
        fs::write(self.path.with_extension("new"), text).unwrap();
        fs::rename(self.path.with_extension("new"), &self.path).unwrap();
    }

    pub fn set(&self, queue: &str, name: &str, value: &str) {
        let property = format!(
            "<property><name>{PREFIX}{queue}.{name}</name><value>{value}</value></property>"
        );
        self.put(
            queue,
            name,
            &if self.is_fair { format!("<{name}>{value}</{name}>") } else { property },
        );
    }

    pub fn remark(&self, queue: &str, number: u32) {
        let new = match (number % 2, self.is_fair) {
            (0, _) => format!("<!-- {REMARK}{number} -->"),
            (_, true) => format!("<ours>{REMARK}{number}</ours>"),
            (_, false) => {
                format!("<property><name>{REMARK}{number}</name><value>x</value></property>")
            }
        };
        self.put(queue, REMARK, &new);
    }
}
