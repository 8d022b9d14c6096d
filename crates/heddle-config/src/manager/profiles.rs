//! Resource profiles: sizes of containers that clients may ask for by name.

use heddle_model::settings::SchedulerSettings;
use heddle_model::{Place, ResourceProfiles, ResourceTypes, Resources};
use serde_json::{Map, Value};

use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{Diagnostic, files};

const KEY: &str = "yarn.resourcemanager.resource-profiles";

pub(super) fn read(reader: &Reader, scheduler: &SchedulerSettings) -> Option<ResourceProfiles> {
    let switch = reader.switch(&format!("{KEY}.enabled"), false);
    if !switch.value {
        return None;
    }
    let name = reader.trimmed(&format!("{KEY}.source-file"));
    let path =
        reader.properties.path(name.as_ref().map_or("resource-profiles.json", |name| &name.value));
    let place = &name.as_ref().map_or(&switch.origin, |name| &name.origin).place;
    let at = |line: Option<usize>| {
        line.map(|line| Place::new(path.as_path(), line.max(1) as u32)).or(place.clone())
    };
    let report = |problem: String, line: Option<usize>, help: &str| {
        let error = Diagnostic::error(format!("{} {problem}", path.display()));
        reader.report(error.at(at(line)).help(help));
    };
    let text = files::read_text(&path).map_err(|error| {
        let help = "create the file, or turn resource profiles off";
        report(format!("cannot be read: {error}"), None, help);
    });
    let text = text.ok()?;
    let all = serde_json::from_str::<Map<String, Value>>(&text).map_err(|error| {
        report(
            format!("is no JSON object of profiles: {error}"),
            Some(error.line()),
            r#"write it as {"default": {"memory-mb": 2048, "vcores": 2}}"#,
        );
    });
    let all = all.ok()?;
    let mut profiles = ResourceProfiles::from([
        ("minimum".to_owned(), scheduler.minimum_allocation.clone()),
        ("maximum".to_owned(), scheduler.largest_container.value.clone()),
    ]);
    if !all.get("default").is_some_and(Value::is_object) {
        report("has no profile named default".to_owned(), None, "add one");
    }
    // Hadoop passes over a value that is no object, so that a file can have comments.
    for (name, amounts) in all.iter().filter_map(|(name, value)| Some((name, value.as_object()?))) {
        let size = if name.is_empty() || profiles.contains_key(name) {
            Err("minimum and maximum come from the limits on containers, and no name is empty; rename it".to_owned())
        } else {
            size(amounts, &scheduler.resource_types)
        };
        let line = || Some(text.lines().position(|line| line.contains(&format!("{name:?}")))? + 1);
        match size {
            Ok(size) => {
                if !size.fits_in(&scheduler.largest_container.value) {
                    let message = format!(
                        "the profile {} is larger than the largest container, so each request for \
                         it is refused",
                        quote(name)
                    );
                    let key = &scheduler.largest_container.origin.key;
                    let help = format!("make it smaller, or raise {key}");
                    reader.report(Diagnostic::warning(message).at(at(line())).help(help));
                }
                profiles.insert(name.clone(), size);
            }
            Err(help) => {
                report(format!("has a profile {} that cannot be used", quote(name)), line(), &help)
            }
        }
    }
    Some(profiles)
}

/// The error says what to change.
fn size(amounts: &Map<String, Value>, types: &ResourceTypes) -> Result<Resources, String> {
    if let Some(name) = [ResourceTypes::MEMORY, ResourceTypes::VCORES]
        .into_iter()
        .find(|name| !amounts.contains_key(*name))
    {
        return Err(format!("give it {name}"));
    }
    amounts.iter().try_fold(Resources::default(), |size, (name, value)| {
        let index = types.index_of(name).ok_or_else(|| format!("declare {} in resource-types.xml, or take it out", quote(name)))?;
        let (kind, text) = (&types.all()[index], value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let unit = Some(&text[number.len()..]).filter(|unit| !unit.is_empty()).unwrap_or(&kind.unit);
        let amount = number.trim().parse().ok().and_then(|amount| kind.convert(amount, unit));
        let amount = amount.filter(|amount| (0..=Resources::LARGEST_AMOUNT).contains(amount));
        let wrong = || format!("its {name} is {}; write a whole number from 0 up, with or without a unit such as Gi", quote(&text));
        Ok(size.with(index, amount.ok_or_else(wrong)?))
    })
}
