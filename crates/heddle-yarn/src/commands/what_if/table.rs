//! The comparison in a terminal.

use comfy_table::{Table, presets};
use heddle_sim::what_if::Report;

use super::rows::{self, LEGEND, Listing};
use super::words;
use crate::output::printable;

const MOST_SUBJECTS: usize = 25;

fn table(heading: &str, listing: &Listing) -> String {
    let (mut table, columns) = (Table::new(), listing.columns());
    let header = [heading, "Conf"].into_iter().chain(columns.iter().map(|(name, _)| *name));
    table.load_style(presets::NOTHING).set_header(header.map(str::to_uppercase));
    for subject in &listing.subjects {
        let names = std::iter::once(subject.name).chain(std::iter::repeat(""));
        for (name, (run, figures)) in names.zip(&subject.runs) {
            let cells = rows::cells(figures);
            let cells = columns.iter().map(|(_, index)| cells[*index].clone());
            table.add_row([name, &run.name].map(printable).into_iter().chain(cells));
        }
    }
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.trim_fmt()
}

pub fn render(report: &Report) -> String {
    let (queues, users) = (rows::queues(report, MOST_SUBJECTS), rows::users(report, MOST_SUBJECTS));
    let mut lines = vec![printable(&words::workload(&report.workload)), String::new()];
    for (heading, listing) in [("Queue", queues), ("User", users)] {
        lines.push(table(heading, &listing));
        lines.extend(rows::left_out(listing.left_out));
        lines.push(String::new());
    }
    lines.push(LEGEND.to_owned());
    for run in rows::runs(report) {
        lines.push(printable(&format!("{}: {} in all.", run.name, words::time(run.duration_s))));
        lines.extend(run.notes.iter().map(|note| format!("  - {}", printable(note))));
    }
    lines.push("\nAssumed:".to_owned());
    lines.extend(report.workload.assumptions.iter().map(|line| format!("  - {}", printable(line))));
    lines.join("\n") + "\n"
}
