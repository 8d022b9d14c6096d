//! The results as one table, with totals and the reason for each result that is not a pass.

use std::collections::BTreeMap;

use heddle_interop::Way;

use super::case::{Case, Cell, Verdict};

const VERDICTS: [Verdict; 5] =
    [Verdict::Pass, Verdict::Differs, Verdict::Fail, Verdict::Stale, Verdict::Error];

pub fn render(cases: &[Case], ways: &[Way], cells: &BTreeMap<(usize, Way), Cell>) -> String {
    let width = cases.iter().map(|case| case.name.len()).fold(20, usize::max);
    let row = |head: &str, text: &dyn Fn(Way) -> String| {
        let columns: String = ways.iter().map(|way| format!("  {:18}", text(*way))).collect();
        format!("{head:width$}{}\n", columns.trim_end())
    };
    let total = |head: &str, count: &dyn Fn(&Cell) -> usize| {
        row(head, &|way| {
            let own = cells.iter().filter(|((_, played), _)| *played == way);
            own.map(|(_, cell)| count(cell)).sum::<usize>().to_string()
        })
    };
    let mut text = row("scenario", &|way| way.name().to_owned());
    for (index, case) in cases.iter().enumerate() {
        text += &row(&case.name, &|way| cells[&(index, way)].to_string());
    }
    text += "\n";
    for verdict in VERDICTS {
        text += &total(verdict.word(), &|cell| usize::from(cell.verdict == verdict));
    }
    text += &total("skipped expectations", &|cell| cell.skips);
    for (index, case) in cases.iter().enumerate() {
        for way in ways {
            let (cell, name) = (&cells[&(index, *way)], way.name());
            if !cell.notes.is_empty() {
                text +=
                    &format!("\n{} ({name}): {cell}\n  {}\n", case.name, cell.notes.join("\n  "));
            }
        }
    }
    text
}
