//! Usage as CSV.

use heddle_model::words::printable;

use crate::{Grouping, UsageRow};

const IN_MEMORY: &str = "rows of one length are written to memory";

/// A spreadsheet would take text for a formula, a number, a date or a truth value. An apostrophe keeps it.
fn as_text(text: &str) -> String {
    let is_word = text.starts_with(char::is_alphabetic)
        && !["true", "false"].contains(&&*text.to_lowercase());
    let text = printable(text);
    if is_word || text.is_empty() { text } else { format!("'{text}") }
}

pub fn usage_csv(by: Grouping, rows: &[UsageRow]) -> Vec<u8> {
    let (key, others) = (by.name(), UsageRow::other_types(rows));
    // In quotes, a cell stays whole where a spreadsheet splits at semicolons.
    let mut out =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    let mut header = vec![key.to_owned(), "applications".to_owned()];
    header.extend(
        ["memory_gib", "vcore"].iter().chain(&others).map(|name| as_text(&format!("{name}_hours"))),
    );
    header.extend(
        ["mean_start_wait_s", "waited_s", "preempted", "work_lost_gib_hours"].map(str::to_owned),
    );
    out.write_record(header).expect(IN_MEMORY);
    for row in rows {
        let mut cells = vec![
            if key == "day" { row.key.clone() } else { as_text(&row.key) },
            row.applications.to_string(),
        ];
        cells.extend(row.hours(&others).into_iter().map(|hours| format!("{hours:.6}")));
        cells.push(row.mean_start_wait_s.map(|seconds| seconds.to_string()).unwrap_or_default());
        cells.extend([
            row.waited_s.to_string(),
            row.preempted.to_string(),
            format!("{:.6}", row.lost_gib_hours()),
        ]);
        out.write_record(cells).expect(IN_MEMORY);
    }
    out.into_inner().expect(IN_MEMORY)
}
