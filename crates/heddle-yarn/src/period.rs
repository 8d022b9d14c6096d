//! Times on the command line, which are in this machine's time zone.

use std::time::SystemTime;

use anyhow::{Result, ensure};
use heddle_config::when;
use jiff::tz::TimeZone;

/// For clap. The result is milliseconds since 1970.
pub fn time(text: &str) -> Result<i64, String> {
    let time = when::instant(text, &zone()?.1, SystemTime::now().into());
    time.map(|time| time.0.cast_signed()).map_err(|why| format!("it {why}"))
}

pub fn check(since: Option<i64>, until: Option<i64>) -> Result<()> {
    ensure!(
        since.zip(until).is_none_or(|(since, until)| since < until),
        "--since must be before --until; a date alone means the start of that day"
    );
    Ok(())
}

/// With a name by which the manager can find it.
pub fn zone() -> Result<(String, TimeZone), String> {
    let Some(name) =
        std::env::var("TZ").ok().filter(|name| !name.is_empty() && !name.starts_with([':', '/']))
    else {
        return Ok((
            TimeZone::system().iana_name().unwrap_or("UTC").to_owned(),
            TimeZone::system(),
        ));
    };
    when::zone(&name).map_err(|why| format!("TZ={name} {why}")).map(|zone| (name, zone))
}
