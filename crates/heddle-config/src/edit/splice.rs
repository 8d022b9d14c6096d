//! Replacing parts of an XML file's text, in the file's own indentation and line ends.

use std::fmt::Write;
use std::ops::Range;

use roxmltree::{Document, Node, ParsingOptions};
use xml::escape::{escape_str_attribute, escape_str_pcdata};

use super::EditError;

pub(super) fn parse(text: &str) -> Result<Document<'_>, EditError> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    Document::parse_with_options(text, options).map_err(EditError::Malformed)
}

pub(super) fn named<'a, 'i>(
    parent: Node<'a, 'i>,
    names: &[&str],
) -> impl DoubleEndedIterator<Item = Node<'a, 'i>> {
    parent
        .children()
        .filter(move |node| node.is_element() && names.contains(&node.tag_name().name()))
}

/// Comments may stand between its parts.
pub(super) fn text_of(element: Node) -> String {
    element.children().filter(Node::is_text).filter_map(|node| node.text()).collect()
}

/// ASCII alone, which means the same in whatever encoding the file declares.
fn plain(escaped: &str) -> String {
    let mut text = String::new();
    for character in escaped.chars() {
        match character {
            '\n' | ' '..='~' => text.push(character),
            other => drop(write!(text, "&#x{:X};", u32::from(other))),
        }
    }
    text
}

pub(super) fn attribute(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", plain(&escape_str_attribute(value)))
}

pub(super) fn element(name: &str, value: &str) -> String {
    format!("<{name}>{}</{name}>", plain(&escape_str_pcdata(value)))
}

/// One line of new markup, and how many levels deeper it is than the first.
pub(super) type Line = (usize, String);

pub(super) struct Splices<'a> {
    text: &'a str,
    newline: &'static str,
    /// One level of indentation.
    step: &'a str,
    parts: Vec<(Range<usize>, String)>,
}

impl<'a> Splices<'a> {
    pub fn new(document: &Document<'a>) -> Splices<'a> {
        let text = document.input_text();
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let mut splices = Splices { text, newline, step: "  ", parts: Vec::new() };
        let mut indents =
            document.descendants().filter(Node::is_element).map(|node| splices.indent(node));
        splices.step =
            indents.find_map(|indent| indent.filter(|own| !own.is_empty())).unwrap_or("  ");
        splices
    }

    /// The indentation before `at`, or `None` if something else comes first on its line.
    fn indent_at(&self, at: usize) -> Option<&'a str> {
        let before = self.text[..at].trim_end_matches([' ', '\t']);
        before.ends_with('\n').then(|| &self.text[before.len()..at])
    }

    fn indent(&self, node: Node) -> Option<&'a str> {
        self.indent_at(node.range().start)
    }

    /// Each line starts with a line end.
    fn lay_out(&self, indent: &str, lines: &[Line]) -> String {
        let line = |(depth, text): &Line| {
            format!("{}{indent}{}{text}", self.newline, self.step.repeat(*depth))
        };
        lines.iter().map(line).collect()
    }

    pub fn replace(&mut self, range: Range<usize>, with: String) {
        self.parts.push((range, with));
    }

    /// Lines as deep as `node`, each of which starts with a line end.
    pub fn lay_out_like(&self, node: Node, lines: &[Line]) -> String {
        self.lay_out(self.indent(node).unwrap_or_default(), lines)
    }

    fn replace_element(&mut self, old: Node, lines: &[Line]) {
        self.replace(old.range(), self.lay_out_like(old, lines).trim_start().to_owned());
    }

    /// The element's comments go after the text, as Hadoop reads only a first node.
    pub fn set_text(&mut self, old: Node, value: &str) {
        let name = old.tag_name().name();
        let comments = old.children().filter(Node::is_comment).map(|node| &self.text[node.range()]);
        let mut new = element(name, value);
        new.insert_str(new.len() - name.len() - "</>".len(), &comments.collect::<String>());
        self.replace(old.range(), new);
    }

    /// As [`Splices::remove`], but the comments in it stay.
    pub fn remove_setting(&mut self, node: Node) {
        match &self.comments_in(node)[..] {
            [] => self.remove(node),
            comments => self.replace_element(node, comments),
        }
    }

    pub fn comments_in(&self, node: Node) -> Vec<Line> {
        let comments = node.descendants().filter(Node::is_comment);
        comments.map(|comment| (0, self.text[comment.range()].to_owned())).collect()
    }

    /// An element with the comments on the lines above it, and those after it on its own line.
    pub fn with_comments(&self, node: Node) -> Range<usize> {
        let above = node.prev_siblings().skip(1).take_while(|other| !other.is_element());
        let first =
            above.filter(|other| other.is_comment() && self.indent(*other).is_some()).last();
        let beside = node.next_siblings().skip(1).take_while(|other| self.stays_on_line(other));
        let last = beside.filter(Node::is_comment).last();
        first.unwrap_or(node).range().start..last.unwrap_or(node).range().end
    }

    fn stays_on_line(&self, node: &Node) -> bool {
        !node.is_element() && !self.text[node.range()].contains('\n')
    }

    /// Removes a node, and its line too if nothing else is on it.
    pub fn remove(&mut self, node: Node) {
        let Range { start, end } = node.range();
        let ends_line = self.text[end..].trim_start_matches([' ', '\t']).starts_with(['\r', '\n']);
        let before = self.indent(node).filter(|_| ends_line).map(|indent| {
            let before = &self.text[..start - indent.len() - 1];
            before.strip_suffix('\r').unwrap_or(before).len()
        });
        self.replace(before.unwrap_or(start)..end, String::new());
    }

    /// On lines of their own, after any remark that follows `sibling` on its line.
    pub fn insert_after(&mut self, sibling: Node, lines: &[Line]) {
        let on_its_line = |node: &Node| self.stays_on_line(node);
        let last =
            sibling.next_siblings().skip(1).take_while(on_its_line).last().unwrap_or(sibling);
        let (at, indent) = (last.range().end, self.indent(sibling).unwrap_or(self.step));
        self.replace(at..at, self.lay_out(indent, lines));
    }

    pub fn insert_before(&mut self, sibling: Node, lines: &[Line]) {
        let (at, indent) = (sibling.range().start, self.indent(sibling).unwrap_or_default());
        let laid = self.lay_out(indent, lines);
        self.replace(at..at, format!("{}{}{indent}", laid.trim_start(), self.newline));
    }

    /// Inserts after the last child that `is_before` picks, or else first in `parent`. Call it once
    /// a parent.
    pub fn insert_in(&mut self, parent: Node, is_before: impl Fn(&Node) -> bool, lines: &[Line]) {
        if lines.is_empty() {
            return;
        }
        if let Some(sibling) = parent.children().filter(Node::is_element).rfind(is_before) {
            return self.insert_after(sibling, lines);
        }
        let (outer, Range { start, end }) =
            (self.indent(parent).unwrap_or_default(), parent.range());
        let first = parent.first_element_child().and_then(|first| self.indent(first));
        let indent = first.map_or_else(|| format!("{outer}{}", self.step), str::to_owned);
        let (laid, whole) = (self.lay_out(&indent, lines), &self.text[start..end]);
        let break_line = format!("{}{outer}", self.newline);
        if let Some(open) = whole.strip_suffix("/>") {
            let name = whole[1..].split(|c: char| c == '/' || c.is_whitespace()).next();
            let close = format!(">{laid}{break_line}</{}>", name.unwrap_or_default());
            return self.replace(start + open.trim_end().len()..end, close);
        }
        let at = match parent.first_child() {
            Some(first) => first.range().start,
            None => start + whole.rfind('<').unwrap_or_default(),
        };
        let goes_on = !self.text[at..].trim_start_matches([' ', '\t']).starts_with(['\r', '\n']);
        self.replace(at..at, if goes_on { laid + &break_line } else { laid });
    }

    pub fn finish(mut self) -> Result<String, EditError> {
        self.parts.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut new, mut done) = (String::new(), 0);
        for (range, with) in &self.parts {
            let kept = self.text.get(done..range.start);
            new += kept.ok_or(EditError::OverlappingSettings)?;
            new += with;
            done = range.end;
        }
        Ok(new + &self.text[done..])
    }
}
