//! Dates and times in a query.

use std::time::SystemTime;

use heddle_config::when;
use jiff::tz::TimeZone;

use crate::answer::Failure;
use crate::request_context::Query;

/// Milliseconds since 1970 have more digits than a date without its dashes.
const DIGITS_OF_DATE: usize = 8;

/// The zone of the dates in a query, with its name.
pub fn zone(query: &Query) -> Result<(TimeZone, &str), Failure> {
    let name = query.get("zone").unwrap_or("UTC");
    Ok((
        when::zone(name)
            .map_err(|why| Failure::bad_request(format!("the zone {name:.100?} {why}")))?,
        name,
    ))
}

pub fn time(query: &Query, name: &str) -> Result<Option<i64>, Failure> {
    let Some(text) = query.get(name) else { return Ok(None) };
    if let Some(millis) =
        text.parse().ok().filter(|millis| text.len() > DIGITS_OF_DATE || *millis == 0)
    {
        return Ok(Some(millis));
    }
    let time = when::instant(text, &zone(query)?.0, SystemTime::now().into());
    Ok(Some(
        time.map_err(|why| Failure::bad_request(format!("{name}={text:.100} {why}")))?.millis(),
    ))
}
