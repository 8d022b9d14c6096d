//! What someone probably meant to type.

/// Longer text is no slip of a name.
const LONGEST_NAME: usize = 300;

/// The choice nearest to `name` in any letter case, if one is near at all.
pub fn nearest<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = Some(name.trim().to_lowercase()).filter(|name| name.len() <= LONGEST_NAME)?;
    let distance =
        |choice: &'a str| (1.0 - strsim::jaro_winkler(&name, &choice.to_lowercase()), choice);
    let best = choices.into_iter().map(distance).min_by(|a, b| a.0.total_cmp(&b.0))?;
    (best.0 < 0.2).then_some(best.1)
}

/// How many edits a slip of the fingers makes.
pub(crate) const SLIP: usize = 2;

/// Letters added, dropped, changed or swapped, with no regard to case.
pub(crate) fn edits(one: &str, other: &str) -> usize {
    if one.len().max(other.len()) > LONGEST_NAME {
        usize::MAX
    } else {
        strsim::osa_distance(&one.to_lowercase(), &other.to_lowercase())
    }
}

/// For keys, whose long common start would make any two of them near by [`nearest`].
pub(crate) fn fewest_edits<'a>(
    name: &str,
    choices: impl IntoIterator<Item = &'a str>,
    most: usize,
) -> Option<&'a str> {
    let length = name.chars().count();
    let possible = choices.into_iter().filter(|choice| choice.len().abs_diff(length) <= most);
    let best = possible.map(|choice| (edits(name, choice), choice)).min_by_key(|(edits, _)| *edits);
    best.filter(|(edits, _)| *edits <= most).map(|(_, choice)| choice)
}
