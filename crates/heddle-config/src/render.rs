//! Diagnostics as a compiler prints them.

use std::collections::BTreeMap;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::{Diagnostic, Severity, files};

/// A longer line holds many properties, so showing it would not help.
const LONGEST_LINE_SHOWN: usize = 400;
/// Lines with one of these may hold a secret, and findings go to the log.
const SECRET_WORDS: [&str; 4] = ["password", "secret", "zk.auth", "zk-auth"];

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
    let lower_case = excerpt.to_lowercase();
    (!SECRET_WORDS.iter().any(|word| lower_case.contains(word))).then_some(excerpt)
}
