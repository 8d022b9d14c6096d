//! `${...}` in a value.

use std::ops::Range;

use super::{Properties, known};
use crate::Environment;

/// Hadoop's limit. It counts the replacements in one value, whether nested or side by side.
const MOST_REPLACEMENTS: usize = 19;
const LONGEST_RESULT_MIB: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExpandError {
    #[error("its variables form a loop, or need more than {MOST_REPLACEMENTS} replacements")]
    TooDeep,
    #[error("its variables make it longer than {LONGEST_RESULT_MIB} MiB")]
    TooLong,
}

pub(super) fn expand(
    raw: &str,
    properties: &Properties,
    env: &Environment,
) -> Result<String, ExpandError> {
    substitute(raw, |name| look_up(name, properties, env).map(str::to_owned))
}

/// Replacement stops at the first variable that has no value, and a variable that refers to itself
/// leaves the whole text as it was.
pub(super) fn substitute(
    raw: &str,
    mut value_of: impl FnMut(&str) -> Option<String>,
) -> Result<String, ExpandError> {
    let mut text = raw.to_owned();
    for _ in 0..=MOST_REPLACEMENTS {
        let Some(reference) = first_reference(&text) else { return Ok(text) };
        let name = &text[reference.start + 2..reference.end - 1];
        let Some(value) = value_of(name) else { return Ok(text) };
        if value.contains(&text[reference.clone()]) {
            return Ok(raw.to_owned());
        }
        if text.len() + value.len() > LONGEST_RESULT_MIB << 20 {
            return Err(ExpandError::TooLong);
        }
        text = [&text[..reference.start], &value, &text[reference.end..]].concat();
    }
    Err(ExpandError::TooDeep)
}

/// A name has no space or `$`, so of two nested references this finds the inner.
fn first_reference(text: &str) -> Option<Range<usize>> {
    text.match_indices("${").find_map(|(start, _)| {
        let rest = &text[start + 2..];
        let length = rest.find(['}', ' ', '$'])?;
        (length > 0 && rest[length..].starts_with('}')).then_some(start..start + length + 3)
    })
}

pub(super) fn look_up<'a>(
    name: &'a str,
    properties: &'a Properties,
    env: &'a Environment,
) -> Option<&'a str> {
    let outside = match name.strip_prefix("env.") {
        Some(variable) => environment_variable(variable, env),
        None => env.system_property(name),
    };
    outside
        .or_else(|| properties.get(name).map(|property| property.value.as_str()))
        .or_else(|| known::default(known::current_name(name)))
}

/// `NAME`, `NAME-default` or `NAME:-default`, as in a shell.
fn environment_variable<'a>(text: &'a str, env: &'a Environment) -> Option<&'a str> {
    let get = |name: &str| env.variables.get(name).map(String::as_str);
    let Some((name, default)) = text.split_once('-') else { return get(text) };
    let value = match name.strip_suffix(':') {
        Some(name) => get(name).filter(|value| !value.is_empty()),
        None => get(name),
    };
    value.or(Some(default))
}
