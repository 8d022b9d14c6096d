//! The pages of the manual, for the tests that hold them to the program.

use std::fs;
use std::mem::take;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub enum Example {
    /// A block that begins with a file's name, in an XML comment.
    File { name: String, xml: String },
    /// One line of an `sh` block.
    Command(String),
    /// Any other block, with its language.
    Text(String, String),
}

#[derive(Default)]
pub struct ManualPage {
    pub path: PathBuf,
    pub headings: Vec<String>,
    pub links: Vec<String>,
    /// What is in backticks.
    pub terms: Vec<String>,
    pub examples: Vec<Example>,
}

impl ManualPage {
    /// `name` is relative to the checkout.
    pub fn read(name: impl AsRef<Path>) -> Result<ManualPage> {
        let path = Path::new(CHECKOUT).join(name);
        let text =
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut page = ManualPage { path, ..ManualPage::default() };
        let (mut words, mut language) = (String::new(), String::new());
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    words.clear();
                    if let CodeBlockKind::Fenced(name) = kind {
                        language = name.to_string();
                    }
                }
                Event::Text(more) => words.push_str(&more),
                Event::Code(term) => {
                    words.push_str(&term);
                    page.terms.push(term.to_string());
                }
                Event::End(TagEnd::Heading(_)) => page.headings.push(take(&mut words)),
                Event::End(TagEnd::CodeBlock) => page.add(take(&mut language), take(&mut words)),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string())
                }
                _ => {}
            }
        }
        Ok(page)
    }

    fn add(&mut self, language: String, text: String) {
        if let Some((name, xml)) = text.strip_prefix("<!-- ").and_then(|own| own.split_once(" -->"))
        {
            self.examples.push(Example::File { name: name.to_owned(), xml: xml.to_owned() });
        } else if language == "sh" {
            self.examples.extend(text.lines().map(|line| Example::Command(line.to_owned())));
        } else {
            self.examples.push(Example::Text(language, text));
        }
    }

    /// The pages of these folders of the checkout.
    pub fn all_in(dirs: &[&str]) -> Result<Vec<ManualPage>> {
        let mut paths = Vec::new();
        for dir in dirs {
            for entry in fs::read_dir(Path::new(CHECKOUT).join(dir))? {
                paths.push(entry?.path());
            }
        }
        paths.retain(|path| path.extension().is_some_and(|own| own == "md"));
        paths.into_iter().map(ManualPage::read).collect()
    }
}

impl Example {
    /// The keys and values of the `<property>` elements in a file's example.
    pub fn properties(xml: &str) -> Result<Vec<(String, String)>> {
        let xml = format!("<configuration>{xml}</configuration>");
        let document = roxmltree::Document::parse(&xml)?;
        let pair = |property: roxmltree::Node<'_, '_>| {
            let part = |name| property.children().find(|node| node.has_tag_name(name))?.text();
            Some((part("name")?.to_owned(), part("value")?.to_owned()))
        };
        let properties = document.descendants().filter(|node| node.has_tag_name("property"));
        properties.map(|own| pair(own).context("a property lacks its name or its value")).collect()
    }
}
