//! Results, kept in files so that managers can be measured at different times, and their table.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Better {
    More,
    Less,
    /// It describes the run, and has no ratio.
    Neither,
}

#[derive(Debug, Serialize, Deserialize)]
struct Figure {
    name: String,
    better: Better,
    samples: Vec<f64>,
}

/// What one manager has given in one measure.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Figures {
    /// The measure, its size and the scheduler.
    pub title: String,
    /// The title without the size, and that size.
    pub series: (String, u8),
    pub manager: String,
    /// Whether it failed to hold the load, so that its figures are of a lighter one.
    pub fell_behind: bool,
    figures: Vec<Figure>,
}

const MANAGERS: [&str; 3] = ["heddle", "stock", "stock-async"];
const BEHIND: &str = "†";
/// A cost may grow this much faster than its input before it is named, as rounds differ too.
const GROWTH_SLACK: f64 = 1.5;

impl Figures {
    pub fn add(&mut self, name: &str, better: Better, sample: f64) {
        if self.get(name).is_none() {
            self.figures.push(Figure { name: name.to_owned(), better, samples: Vec::new() });
        }
        let figure = self.figures.iter_mut().find(|figure| figure.name == name);
        figure.into_iter().for_each(|f| f.samples.extend(sample.is_finite().then_some(sample)));
    }

    fn get(&self, name: &str) -> Option<&Figure> {
        self.figures.iter().find(|figure| figure.name == name)
    }

    pub fn save(&self, dir: &Path) -> Result<()> {
        fs::create_dir_all(dir)?;
        let name = format!("{} {}.json", self.title, self.manager).replace(',', "");
        Ok(fs::write(dir.join(name.replace(' ', "-")), serde_json::to_vec(self)?)?)
    }

    pub fn load_all(dir: &Path) -> Result<Vec<Figures>> {
        let mut all = Vec::<Figures>::new();
        for entry in fs::read_dir(dir).context("nothing has been measured yet")? {
            let path = entry?.path();
            let figures = serde_json::from_slice(&fs::read(&path)?);
            all.push(figures.with_context(|| format!("cannot read {path:?}"))?);
        }
        all.sort_by(|a, b| (&a.title, &a.manager).cmp(&(&b.title, &b.manager)));
        Ok(all)
    }
}

impl Figure {
    /// The least, the median and the most.
    fn spread(&self) -> Option<[f64; 3]> {
        let mut sorted = self.samples.clone();
        sorted.sort_by(f64::total_cmp);
        let (least, most, count) = (*sorted.first()?, *sorted.last()?, sorted.len());
        Some([least, (sorted[(count - 1) / 2] + sorted[count / 2]) / 2.0, most])
    }
}

/// Formats a value with three digits or more.
fn number(value: f64) -> String {
    let decimals = match value.abs() {
        size if size >= 100.0 || value.fract() == 0.0 => 0,
        size if size >= 10.0 => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

fn cell(spread: Option<[f64; 3]>) -> String {
    match spread.map(|spread| spread.map(number)) {
        None => String::new(),
        Some([least, median, most]) if least == most => median,
        Some([least, median, most]) => format!("{median} ({least} to {most})"),
    }
}

fn marked(cell: String, fell_behind: bool) -> String {
    if fell_behind && !cell.is_empty() { format!("{cell} {BEHIND}") } else { cell }
}

/// Of the medians, between those of the least and the most favourable pair of rounds.
fn ratio(above: [f64; 3], below: [f64; 3]) -> [f64; 3] {
    [above[0] / below[2], above[1] / below[1], above[2] / below[0]]
}

/// Markdown. Those of one title must be next to each other.
pub fn table(all: &[Figures]) -> String {
    let mut text = format!(
        "| Measure | Figure | Heddle | Stock | Stock, asynchronous | Times better |\n{}|\n",
        "| --- ".repeat(6)
    );
    let mut losses = Vec::new();
    for runs in all.chunk_by(|a, b| a.title == b.title) {
        let columns = MANAGERS.map(|manager| runs.iter().find(|run| run.manager == manager));
        let behind = columns.map(|run| run.is_some_and(|run| run.fell_behind));
        let stock_held = columns[1..].iter().flatten().any(|run| !run.fell_behind);
        let mut seen = Vec::new();
        for Figure { name, better, .. } in runs.iter().flat_map(|run| &run.figures) {
            if seen.contains(&name) {
                continue;
            }
            seen.push(name);
            let spreads = columns.map(|run| run?.get(name)?.spread());
            let cells = [0, 1, 2].map(|column| marked(cell(spreads[column]), behind[column]));
            let [ours, stocks @ ..] = spreads;
            let ratios = stocks.into_iter().filter_map(|stock| match better {
                Better::More => Some(ratio(ours?, stock?)),
                Better::Less => Some(ratio(stock?, ours?)),
                Better::Neither => None,
            });
            let ratio = ratios.min_by(|a, b| a[1].total_cmp(&b[1]));
            let loss = ratio.map(|[_, median, _]| median).filter(|&median| median < 1.0);
            losses
                .extend(loss.map(|loss| format!("- {}, {name}: {}", runs[0].title, number(loss))));
            let ratio = marked(cell(ratio), behind[0] || !stock_held);
            let _ =
                writeln!(text, "| {} | {name} | {} | {ratio} |", runs[0].title, cells.join(" | "));
        }
    }
    if all.iter().any(|run| run.fell_behind) {
        let _ =
            writeln!(text, "\n{BEHIND} The load was not held. Take the ratio at a smaller size.");
    }
    for (heading, lines) in [
        ("These are behind stock", losses),
        ("These grow faster than their input", steep_costs(all)),
    ] {
        if !lines.is_empty() {
            let _ = writeln!(text, "\n{heading}:\n\n{}", lines.join("\n"));
        }
    }
    text
}

/// A line for each of Heddle's costs that grows faster than the size, from one size to another.
fn steep_costs(all: &[Figures]) -> Vec<String> {
    let (ours, mut lines) = (all.iter().filter(|run| run.manager == MANAGERS[0]), Vec::new());
    for (small, large) in itertools::iproduct!(ours.clone(), ours) {
        let sizes = f64::from(large.series.1) / f64::from(small.series.1);
        if small.series.0 != large.series.0 || sizes <= 1.0 {
            continue;
        }
        for figure in large.figures.iter().filter(|figure| figure.better == Better::Less) {
            let spreads = figure.spread().zip(small.get(&figure.name).and_then(Figure::spread));
            let growth = spreads.map(|(large, small)| large[1] / small[1]);
            if let Some(growth) = growth.filter(|&growth| growth > sizes * GROWTH_SLACK) {
                let (growth, sizes, name) = (number(growth), number(sizes), &figure.name);
                lines.push(format!(
                    "- {}, {name}: {growth} times at {sizes} times the size",
                    large.title
                ));
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(manager: &str, samples: &[f64]) -> Figures {
        let mut run = Figures { title: "t".into(), manager: manager.into(), ..Figures::default() };
        for &sample in samples {
            run.add("rate", Better::More, sample);
            run.add("cost", Better::Less, sample);
        }
        run
    }

    #[test]
    fn the_ratio_is_of_medians_and_against_the_better_mode_of_stock() {
        let runs =
            [run("heddle", &[90.0, 10.0, 40.0]), run("stock", &[4.0]), run("stock-async", &[8.0])];
        let table = table(&runs);
        assert!(
            table.contains("| t | rate | 40 (10 to 90) | 4 | 8 | 5 (1.25 to 11.2) |"),
            "{table}"
        );
        assert!(
            table.contains("| t | cost | 40 (10 to 90) | 4 | 8 | 0.10 (0.04 to 0.40) |"),
            "{table}"
        );
    }

    #[test]
    fn a_cost_that_grows_faster_than_the_size_is_named() {
        let at = |size, cost| Figures { series: ("s".into(), size), ..run("heddle", &[cost]) };
        assert_eq!(steep_costs(&[at(1, 2.0), at(5, 12.0)]), [""; 0]);
        assert_eq!(
            steep_costs(&[at(1, 2.0), at(5, 50.0)]),
            ["- t, cost: 25 times at 5 times the size"]
        );
    }

    #[test]
    fn a_ratio_is_marked_unless_a_mode_of_stock_held_the_load() {
        let behind = |manager| Figures { fell_behind: true, ..run(manager, &[4.0]) };
        let one = table(&[run("heddle", &[8.0]), run("stock", &[2.0]), behind("stock-async")]);
        assert!(one.contains("| t | rate | 8 | 2 | 4 † | 2 |"), "{one}");
        let none = table(&[run("heddle", &[8.0]), behind("stock")]);
        assert!(none.contains("| t | rate | 8 | 4 † |  | 2 † |"), "{none}");
        assert!(none.ends_with("These are behind stock:\n\n- t, cost: 0.50\n"), "{none}");
    }
}
