//! The comparison in a terminal.

use heddle_sim::what_if::Report;

use super::rows::{self, LEGEND, Listing};
use super::words;
use crate::output::{self, printable};

const MOST_SUBJECTS: usize = 25;

fn table(heading: &str, listing: &Listing) -> String {
    let columns = listing.columns();
    let header = [heading, "Conf"].into_iter().chain(columns.iter().map(|(name, _)| *name));
    let header: Vec<String> = header.map(str::to_uppercase).collect();
    let mut lines = Vec::new();
    for subject in &listing.subjects {
        let names = std::iter::once(subject.name).chain(std::iter::repeat(""));
        for (name, (run, figures)) in names.zip(&subject.runs) {
            let cells = rows::cells(figures);
            let cells = columns.iter().map(|(_, index)| cells[*index].clone());
            lines.push([name.to_owned(), run.name.clone()].into_iter().chain(cells).collect());
        }
    }
    output::table(&header, lines)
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
        lines.push(printable(&format!(
            "{}: the workload ran for {}.",
            run.name,
            words::time(run.duration_s)
        )));
        lines.extend(run.notes.iter().map(|note| format!("  - {}", printable(note))));
    }
    lines.push("\nAssumed:".to_owned());
    lines.extend(report.workload.assumptions.iter().map(|line| format!("  - {}", printable(line))));
    lines.join("\n") + "\n"
}
