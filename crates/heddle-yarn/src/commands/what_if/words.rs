//! Figures as people read them.

use heddle_sim::what_if::{Figures, WorkloadSummary};

pub const NOTHING: &str = "-";
/// A reason with less of the waiting than this is not a main one.
const LEAST_REASON: f64 = 0.1;

/// The two largest units, such as `3m05s`.
pub fn time(seconds: f64) -> String {
    match seconds.round() as u64 {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m{:02}s", s / 60, s % 60),
        s @ ..172_800 => format!("{}h{:02}m", s / 3600, s / 60 % 60),
        s => format!("{}d{:02}h", s / 86_400, s / 3600 % 24),
    }
}

pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

/// Formats an amount to about three digits.
fn number(amount: f64) -> String {
    let decimals = if amount < 100.0 { 1 } else { 0 };
    format!("{amount:.decimals$}").trim_end_matches(".0").to_owned()
}

pub fn memory(mib: f64) -> String {
    match mib / 1024.0 {
        gib if gib < 1024.0 => format!("{} GiB", number(gib)),
        gib => format!("{} TiB", number(gib / 1024.0)),
    }
}

/// Memory times time.
pub fn work(mib_seconds: u64) -> String {
    match mib_seconds as f64 / 1024.0 {
        gib_seconds if gib_seconds < 3600.0 => format!("{} GiB·s", number(gib_seconds)),
        gib_seconds => format!("{} GiB·h", number(gib_seconds / 3600.0)),
    }
}

fn reason(name: &str) -> String {
    match name {
        "am_limit" => "AM limit".to_owned(),
        "partition_full" => "cluster full".to_owned(),
        "turn" => "scheduling order".to_owned(),
        other => other.replace('_', " "),
    }
}

pub fn reasons(figures: &Figures) -> String {
    let main = figures.reasons().into_iter().take(2).filter(|(_, part)| *part >= LEAST_REASON);
    let main: Vec<_> =
        main.map(|(why, part)| format!("{} {:.0}%", reason(why), part * 100.0)).collect();
    if main.is_empty() { NOTHING.to_owned() } else { main.join(", ") }
}

pub fn workload(workload: &WorkloadSummary) -> String {
    let WorkloadSummary { file, format, applications, tasks, nodes, vcores, .. } = workload;
    format!(
        "{file} ({format}; applications: {applications}, tasks: {tasks}, nodes: {nodes}, with {} and {vcores} vcores)",
        memory(workload.memory as f64),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_change_where_they_should() {
        let times = [0.4, 59.4, 59.6, 185.0, 3599.6, 7380.0, 180_000.0].map(time);
        assert_eq!(times, ["0s", "59s", "1m00s", "3m05s", "1h00m", "2h03m", "2d02h"]);
        assert_eq!([512.0, 102_400.0, 1_572_864.0].map(memory), ["0.5 GiB", "100 GiB", "1.5 TiB"]);
        assert_eq!([10_240, 1024 * 5400].map(work), ["10 GiB·s", "1.5 GiB·h"]);
    }
}
