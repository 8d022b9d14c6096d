//! Numbers and lists, spelt as Hadoop accepts them.

use std::collections::BTreeSet;
use std::time::Duration;

/// Unlike Rust's, Java's trim takes control characters and leaves a no-break space.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

/// Decimal, or hexadecimal after `0x`.
pub(crate) fn long(text: &str) -> Option<i64> {
    let text = trim(text);
    let (sign, unsigned) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    match unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X")) {
        Some(digits) => i64::from_str_radix(&format!("{sign}{digits}"), 16).ok(),
        None => text.parse().ok(),
    }
}

pub(crate) fn int(text: &str) -> Option<i32> {
    long(text)?.try_into().ok()
}

/// A finite number, which may end in Java's `f` or `d`.
pub(crate) fn float(text: &str) -> Option<f32> {
    let text = trim(text);
    let number = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text);
    number.parse().ok().filter(|number: &f32| number.is_finite())
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    trim(text).to_ascii_lowercase().parse().ok()
}

/// Milliseconds, or a whole number with a unit such as `15m`.
pub(crate) fn duration(text: &str) -> Option<Duration> {
    let text = trim(text).to_ascii_lowercase();
    let (number, unit) = split_unit(&text);
    let number: u64 = number.parse().ok()?;
    let seconds = |each: u64| number.checked_mul(each).map(Duration::from_secs);
    match unit {
        "ns" => Some(Duration::from_nanos(number)),
        "us" => Some(Duration::from_micros(number)),
        "ms" | "" => Some(Duration::from_millis(number)),
        "s" => seconds(1),
        "m" => seconds(60),
        "h" => seconds(3600),
        "d" => seconds(86_400),
        _ => None,
    }
}

/// `10Gi` as `10` and `Gi`.
pub(crate) fn split_unit(text: &str) -> (&str, &str) {
    text.split_at(text.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '%').len())
}

/// The trimmed items between separators, without the blank ones.
pub(crate) fn fields<'a>(text: &'a str, separators: &[char]) -> Vec<&'a str> {
    text.split(separators).map(trim).filter(|field| !field.is_empty()).collect()
}

/// Distinct items, separated by commas or line breaks.
pub(crate) fn list(text: &str) -> Vec<&str> {
    let mut seen = BTreeSet::new();
    fields(text, &[',', '\n']).into_iter().filter(|item| seen.insert(*item)).collect()
}
