//! Amounts and times, for people.

pub use heddle_model::words::duration;
use heddle_model::{ExitStatus, Label, ResourceTypes, Resources};

pub fn number(value: impl ToString) -> String {
    let mut text = value.to_string();
    let sign = usize::from(text.starts_with('-'));
    (sign + 1..text.len().saturating_sub(2)).rev().step_by(3).for_each(|at| text.insert(at, ','));
    text
}

/// `noun` takes an s in the plural.
pub fn count(value: impl ToString, noun: &str) -> String {
    let text = number(value);
    format!("{text} {noun}{}", if text == "1" { "" } else { "s" })
}

fn short(value: f64) -> String {
    let text = format!("{value:.1}");
    text.strip_suffix(".0").unwrap_or(&text).to_owned()
}

pub fn memory(mib: i64) -> String {
    let power = (mib.unsigned_abs().max(1).ilog(1024) as usize).min(3);
    format!(
        "{} {}",
        short(mib as f64 / 1024_f64.powi(power as i32)),
        ["MiB", "GiB", "TiB", "PiB"][power]
    )
}

/// Writes an amount of the resource type at `index`.
pub fn amount(types: &ResourceTypes, index: usize, value: i64) -> String {
    match (index, types.all().get(index)) {
        (0, _) => memory(value),
        (2.., Some(kind)) => format!("{}{} {}", number(value), kind.unit, kind.name),
        _ => count(value, "vcore"),
    }
}

pub fn resources(types: &ResourceTypes, all: &Resources) -> String {
    let shown = (0..types.all().len()).filter(|&index| index == 0 || all.get(index) != 0);
    shown.map(|index| amount(types, index, all.get(index))).collect::<Vec<_>>().join(", ")
}

pub fn resource_name(types: &ResourceTypes, index: usize) -> &str {
    ["Memory", "Vcores"].get(index).copied().unwrap_or(&types.all()[index].name)
}

pub fn percent(part: i64, whole: i64) -> String {
    match part as f64 * 100.0 / whole.max(1) as f64 {
        tiny if tiny > 0.0 && tiny < 1.0 => format!("{tiny:.2}%"),
        other => format!("{}%", short(other)),
    }
}

pub fn bytes(count: u64) -> String {
    match count {
        ..1024 => format!("{count} B"),
        1024..0x10_0000 => format!("{} KiB", short(count as f64 / 1024.0)),
        _ => format!("{} MiB", short(count as f64 / 1024.0 / 1024.0)),
    }
}

/// What is small must not read as nothing.
pub fn hours(value: f64) -> String {
    match value {
        0.0 => "0".to_owned(),
        ..0.001 => "under 0.001".to_owned(),
        ..1.0 => format!("{value:.3}"),
        ..100.0 => format!("{value:.1}"),
        _ => number(value.round()),
    }
}

pub fn exit(status: ExitStatus) -> String {
    let cause = match status {
        ExitStatus::SUCCESS => return "Succeeded".to_owned(),
        ExitStatus::INVALID => "Never launched",
        ExitStatus::ABORTED => "Released, or lost with its node",
        ExitStatus::DISKS_FAILED => "Its node's disks failed",
        ExitStatus::PREEMPTED => "Preempted",
        ExitStatus::OVER_VIRTUAL_MEMORY => "Killed for too much virtual memory",
        ExitStatus::OVER_MEMORY => "Killed for too much memory",
        ExitStatus::KILLED_BY_MASTER => "Stopped by its AM",
        ExitStatus::KILLED_BY_MANAGER => "Stopped by the manager",
        ExitStatus::KILLED_AFTER_APP => "Stopped with its application",
        other => return format!("Exit status {other}"),
    };
    format!("{cause} ({status})")
}

pub fn partition(label: &Label) -> &str {
    if label.is_default() { "Default" } else { label.as_str() }
}

/// A name that Hadoop prints in upper case, or a code, as a word.
pub fn plain(name: &str) -> String {
    capital(&name.to_lowercase().replace('_', " "))
}

pub fn capital(text: &str) -> String {
    let mut rest = text.chars();
    rest.next().into_iter().flat_map(char::to_uppercase).chain(rest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_read_well() {
        assert_eq!(
            [0, 999, 1000, -123_456, 1_234_567].map(number),
            ["0", "999", "1,000", "-123,456", "1,234,567"]
        );
        assert_eq!([0, 1023, 1536, 5 << 20].map(memory), ["0 MiB", "1023 MiB", "1.5 GiB", "5 TiB"]);
        assert_eq!([percent(1, 2000), percent(1, 3), percent(0, 0)], ["0.05%", "33.3%", "0%"]);
    }
}
