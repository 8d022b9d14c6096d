//! Tables, JSON and notes. Nothing here panics when its reader has gone.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use clap::Args;
use comfy_table::{Table, presets};
use heddle_config::{Colour, Diagnostic};
pub use heddle_history::Amounts;
pub use heddle_model::words::printable;
use serde::Serialize;

#[derive(Args)]
pub struct Format {
    /// Print a JSON array instead of a table
    #[arg(long)]
    json: bool,
}

/// One row of a listing. Its JSON is part of the command's promise to scripts.
pub trait Row: Serialize {
    const HEADER: &[&str];

    fn cells(&self) -> Vec<String>;

    /// Further rows of the table, for the parts of this one.
    fn rows_below(&self) -> Vec<Vec<String>> {
        Vec::new()
    }
}

impl Format {
    pub fn print<R: Row>(&self, rows: &[R]) -> io::Result<()> {
        let mut out = io::stdout().lock();
        if self.json {
            serde_json::to_writer_pretty(&mut out, rows)?;
            return writeln!(out);
        }
        let rows = rows.iter().flat_map(|row| [row.cells()].into_iter().chain(row.rows_below()));
        writeln!(out, "{}", table(R::HEADER, rows))
    }
}

pub fn table(header: &[impl Display], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    for row in rows {
        table.add_row(row.iter().map(|cell| printable(cell)));
    }
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.trim_fmt()
}

/// A line of Heddle's own on standard error, which leaves standard output to the result.
pub fn note(text: impl Display) {
    let _ = io::stderr().write_all(note_line(text).as_bytes());
}

pub fn note_line(text: impl Display) -> String {
    let text = text.to_string().replace(|c: char| c.is_control() && c != '\n' && c != '\t', " ");
    format!("heddle: {}\n", text.trim_end())
}

pub fn colour_for(stream: &impl IsTerminal) -> Colour {
    let plain = !stream.is_terminal() || std::env::var_os("NO_COLOR").is_some();
    if plain { Colour::Plain } else { Colour::Ansi }
}

pub fn show_diagnostics(diagnostics: &[Diagnostic]) {
    if !diagnostics.is_empty() {
        let text = heddle_config::render(diagnostics, colour_for(&io::stderr()));
        let _ = writeln!(io::stderr(), "{text}");
    }
}
