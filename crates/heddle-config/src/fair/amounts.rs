//! The five ways to write an amount of resources in an allocation file.

use heddle_model::settings::{Part, Share};
use heddle_model::{ResourceTypes, Resources};

use crate::diagnostic::quote;
use crate::java;

pub(super) const HELP: &str = "write \"8192 mb, 4 vcores\", \"memory-mb=8192, vcores=4\", \"25%\" \
                               or \"50% memory, 25% cpu\"";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Amount {
    Absolute(Resources),
    /// A percentage of the cluster.
    Percent(Share),
}

/// What is wrong with an amount. Each message continues a sentence that has quoted the amount.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum AmountError {
    #[error("{} is not NAME=AMOUNT", quote(.0))]
    NotAPair(String),
    #[error("{} is none of the types {}", quote(name), known.join(", "))]
    UnknownType { name: String, known: Vec<String> },
    #[error("in {}, amounts must be all whole numbers or all percentages, from 0 up", quote(.0))]
    BadPair(String),
    #[error("it has no percentage of {0}")]
    NoPercentageOf(&'static str),
    #[error("it is no plain percentage")]
    BadPercentage,
    #[error("its {0} are above {most}", most = i32::MAX)]
    TooMany(&'static str),
    #[error("it has no number of {0}, from 0 up")]
    NoNumberOf(&'static str),
    #[error("this form takes only mb and vcores")]
    OtherUnit,
}

/// `unnamed` is the amount of a type that `NAME=AMOUNT` pairs leave out.
pub(super) fn parse(
    text: &str,
    types: &ResourceTypes,
    unnamed: i64,
) -> Result<Amount, AmountError> {
    match (text.contains('='), text.contains('%')) {
        (true, true) => {
            let percents = pairs(text, types, 100.0, |value| percent(value, ""))?;
            Ok(Amount::Percent(Share::Each(percents.into_iter().map(Part::Percent).collect())))
        }
        (true, false) => {
            let amounts =
                pairs(text, types, unnamed, |value| value.parse().ok().filter(|n| *n >= 0))?;
            Ok(Amount::Absolute(Resources::from_fn(amounts.len(), |index| amounts[index])))
        }
        (false, true) => percentages(&text.to_lowercase()).map(Amount::Percent),
        (false, false) => memory_and_vcores(&text.to_lowercase()).map(Amount::Absolute),
    }
}

fn pairs<T: Copy>(
    text: &str,
    types: &ResourceTypes,
    unnamed: T,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>, AmountError> {
    let mut values = vec![unnamed; types.all().len()];
    for pair in text.trim_end_matches(',').split(',').map(java::trim) {
        let (name, value) =
            pair.split_once('=').ok_or_else(|| AmountError::NotAPair(pair.to_owned()))?;
        let index = types.index_of(java::trim(name)).ok_or_else(|| {
            let known = types.all().iter().map(|kind| kind.name.clone()).collect();
            AmountError::UnknownType { name: name.to_owned(), known }
        })?;
        values[index] =
            parse(java::trim(value)).ok_or_else(|| AmountError::BadPair(pair.to_owned()))?;
    }
    Ok(values)
}

/// Digits, with or without decimals, and what follows them and any spaces.
fn leading_number(text: &str) -> Option<(f64, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = text[..text.len() - rest.len()].parse().ok()?;
    Some((number, rest.trim_start())).filter(|_| !text.starts_with('.'))
}

fn percent(text: &str, word: &str) -> Option<f32> {
    let (number, rest) = leading_number(text)?;
    (rest.strip_prefix('%')?.trim_start() == word).then_some(number.min(1e6) as f32)
}

fn percentages(text: &str) -> Result<Share, AmountError> {
    let items = java::fields(text, &[',']);
    let named = |word: &'static str| {
        let found = items.iter().find_map(|item| percent(item, word));
        found.map(Part::Percent).ok_or(AmountError::NoPercentageOf(word))
    };
    match items[..] {
        [only] => percent(only, "").map(Share::percent).ok_or(AmountError::BadPercentage),
        _ => Ok(Share::Each(vec![named("memory")?, named("cpu")?])),
    }
}

/// Reads memory and vcores in either order, with or without a comma. Decimals are cut off.
fn memory_and_vcores(text: &str) -> Result<Resources, AmountError> {
    let (mut items, mut rest) = (Vec::new(), text);
    while let Some((number, after)) = leading_number(rest) {
        let end = after.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(after.len());
        items.push((number, &after[..end]));
        rest = after[end..].trim_start_matches(|c: char| !c.is_ascii_digit() && c != '-');
    }
    let amount = |unit: &'static str| match items.iter().find(|(_, word)| word.starts_with(unit)) {
        Some((number, _)) if *number <= f64::from(i32::MAX) => Ok(*number as i64),
        Some(_) => Err(AmountError::TooMany(unit)),
        None => Err(AmountError::NoNumberOf(unit)),
    };
    let amounts = Resources::new(amount("mb")?, amount("vcores")?);
    match items.len() {
        2 => Ok(amounts),
        _ => Err(AmountError::OtherUnit),
    }
}

#[cfg(test)]
mod tests {
    use heddle_model::ResourceType;

    use super::*;

    fn read(text: &str) -> Result<Amount, AmountError> {
        let gpu = ResourceType { name: "yarn.io/gpu".into(), unit: String::new() };
        parse(text, &ResourceTypes::new([gpu]), 7)
    }

    #[test]
    fn every_form_is_read() {
        let absolute = |memory, vcores, gpus| {
            Ok(Amount::Absolute(Resources::new(memory, vcores).with(2, gpus)))
        };
        for text in
            ["8192 mb, 4 vcores", "4vcores,8192MB", "8192 mb 4 vcores", "8192.9 mb,4.0 vcores"]
        {
            assert_eq!(read(text), absolute(8192, 4, 0), "{text}");
        }
        assert_eq!(read("memory-mb=8192, yarn.io/gpu = 2"), absolute(8192, 7, 2));
        let each = |parts: &[f32]| {
            Ok(Amount::Percent(Share::Each(parts.iter().copied().map(Part::Percent).collect())))
        };
        assert_eq!(read("25.0%"), Ok(Amount::Percent(Share::percent(25.0))));
        assert_eq!(read("25% CPU, 50.5 % memory"), each(&[50.5, 25.0]));
        assert_eq!(read("vcores=25%"), each(&[100.0, 25.0, 100.0]));
    }

    #[test]
    fn a_slip_is_never_read_as_another_amount() {
        for text in [
            "8192 mb",
            "8 gb, 4 vcores",
            "8,192 mb, 4 vcores",
            "-1 mb, 4 vcores",
            "4 vcores, -1 mb",
            "99999999999 mb, 4 vcores",
            "1 mb, 1 vcores, 1 gpus",
            "50% memory",
            "50% memory, 4 vcores",
            "-5%",
            "memory=8192",
            "memory-mb=8G",
            "memory-mb=-1",
            "memory-mb=50%, vcores=4",
            "memory-mb=1, 4 vcores",
        ] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
