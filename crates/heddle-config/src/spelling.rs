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
