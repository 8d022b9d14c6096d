//! Diagnostics as a compiler prints them.

use std::collections::BTreeMap;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::{Diagnostic, Severity, files};

/// A longer line holds many properties, so showing it would not help.
const LONGEST_LINE_SHOWN: usize = 400;
/// Lines with one of these may hold a secret, and findings go to the log.
const SECRET_WORDS: [&str; 7] =
    ["password", "secret", "zk.auth", "zk-auth", "access.key", "account.key", "private.key"];
/// A property's name is looked for this many lines from the line that is to be shown.
const LONGEST_PROPERTY: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    Plain,
    Ansi,
}

/// Each diagnostic with the lines that it points at, which are read from the files again.
pub fn render(diagnostics: &[Diagnostic], colour: Colour) -> String {
    let renderer = if colour == Colour::Ansi { Renderer::styled() } else { Renderer::plain() };
    let mut sources: BTreeMap<&Path, Vec<String>> = BTreeMap::new();
    let mut text = String::new();
    for diagnostic in diagnostics {
        let level = match diagnostic.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut group = Group::with_title(level.primary_title(printable(&diagnostic.message)));
        if let Some(place) = &diagnostic.place {
            let lines = sources.entry(place.file()).or_insert_with(|| {
                let source = files::read_text(place.file()).unwrap_or_default();
                source.lines().map(printable).collect()
            });
            let (path, line) = (printable(&place.file().to_string_lossy()), place.line() as usize);
            group = match excerpt(lines, line) {
                Some(source) => {
                    let first = source.lines().next().unwrap_or_default();
                    let span = first.len() - first.trim_start().len()..first.trim_end().len();
                    let snippet = Snippet::source(source).path(path).line_start(line).fold(false);
                    group.element(snippet.annotation(AnnotationKind::Primary.span(span)))
                }
                None => group.element(Origin::path(path).line(line)),
            };
        }
        if let Some(help) = &diagnostic.help {
            group = group.element(Level::HELP.message(printable(help)));
        }
        text += &renderer.render(&[group]);
        text += "\n\n";
    }
    text
}

/// A file's text must not command the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t', " ")
}

/// The line and, when it names a property whose value follows, the next one.
fn excerpt(lines: &[String], line: usize) -> Option<String> {
    let shown = |text: &&String| !text.trim().is_empty() && text.len() <= LONGEST_LINE_SHOWN;
    let first = lines.get(line.checked_sub(1)?).filter(shown)?;
    let is_value = |next: &&String| next.trim_start().starts_with("<value");
    let excerpt = match lines.get(line).filter(shown).filter(is_value) {
        Some(value) => format!("{first}\n{value}"),
        None => first.clone(),
    };
    (!may_be_secret(lines, line - 1)).then_some(excerpt)
}

/// Whether the line at `index`, or another of the same property, speaks of a secret.
pub(crate) fn may_be_secret(lines: &[String], index: usize) -> bool {
    let is_inside = |text: &&String| !text.contains("</property");
    let (before, rest) = lines.split_at(index.min(lines.len()));
    let before = before.iter().rev().take(LONGEST_PROPERTY).take_while(is_inside);
    let after = rest.iter().take(LONGEST_PROPERTY).take_while(is_inside).count() + 1;
    before.chain(rest.iter().take(after)).any(|text| {
        let text = text.to_lowercase();
        SECRET_WORDS.iter().any(|word| text.contains(word))
    })
}

#[cfg(test)]
mod tests {
    use super::excerpt;

    #[test]
    fn no_line_of_a_property_that_holds_a_secret_is_shown() {
        let text = "<property>\n<name>a.bind.Password</name>\n<value>\nb&c\n</value>\n</property>\n\
                    <property>\n<name>d</name>\n<value>e&f</value>\n</property>\n\
                    <property>\n<value>g&h</value>\n<name>i.secret.key</name></property>";
        let lines = Vec::from_iter(text.lines().map(str::to_owned));
        let shown = (1..=lines.len()).filter(|&line| excerpt(&lines, line).is_some());
        assert_eq!(Vec::from_iter(shown), [7, 8, 9, 10]);
    }
}
