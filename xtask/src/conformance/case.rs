//! A scenario file, and what each way of playing it should give.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use heddle_interop::{Played, Way};
use toml::de::DeTable;
use walkdir::WalkDir;

/// A run that fell further behind the clock says little about timing.
const WORRYING_LAG_MS: u64 = 2000;

pub struct Case {
    /// The path under `scenarios/`.
    pub name: String,
    pub file: PathBuf,
    differs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Pass,
    /// Fails on stock, as its `differs` says.
    Differs,
    Fail,
    /// Passes, although it is marked `differs`.
    Stale,
    /// Could not be played.
    Error,
}

pub struct Cell {
    pub verdict: Verdict,
    pub skips: usize,
    pub notes: Vec<String>,
}

pub fn all(dir: &Path) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for entry in WalkDir::new(dir).sort_by_file_name() {
        let file = entry?.into_path();
        if file.extension().is_some_and(|extension| extension == "toml") {
            let name = file.strip_prefix(dir)?.display().to_string();
            let text =
                fs::read_to_string(&file).with_context(|| format!("cannot read {file:?}"))?;
            let differs =
                DeTable::parse(&text).is_ok_and(|top| top.get_ref().contains_key("differs"));

            cases.push(Case { name, file, differs });
        }
    }
    Ok(cases)
}

impl Case {
    pub fn judge(&self, way: Way, played: Result<Played>) -> Cell {
        let should_differ = self.differs && way == Way::Stock;
        let Played { failures: mut notes, skips, worst_lag_ms, .. } = match played {
            Ok(played) => played,
            Err(error) => {
                return Cell {
                    verdict: Verdict::Error,
                    skips: 0,
                    notes: vec![format!("{error:#}")],
                };
            }
        };
        let holds = notes.is_empty();
        let mut noting = |verdict, note: &str| {
            notes.push(note.to_owned());
            verdict
        };
        let verdict = if !holds {
            if should_differ { Verdict::Differs } else { Verdict::Fail }
        } else if skips > 0 {
            noting(Verdict::Fail, "a check was skipped, although the manager shows everything")
        } else if should_differ {
            noting(Verdict::Stale, "it passes; remove its `differs`")
        } else {
            Verdict::Pass
        };
        if verdict != Verdict::Pass && worst_lag_ms > WORRYING_LAG_MS {
            notes.push(format!("the run fell {worst_lag_ms} ms behind; play it again alone"));
        }
        Cell { verdict, skips, notes }
    }
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Verdict::Pass => "pass",

            Verdict::Differs => "differs",
            Verdict::Fail => "FAIL",
            Verdict::Stale => "STALE",
            Verdict::Error => "ERROR",
        }
    }
}

impl Cell {
    pub fn is_fault(&self) -> bool {
        self.verdict >= Verdict::Fail
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.skips {
            0 => f.pad(self.verdict.word()),
            skips => f.pad(&format!("{}, {skips} skipped", self.verdict.word())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(differs: bool, way: Way, fails: bool, skips: usize) -> Verdict {
        let case = Case { name: String::new(), file: PathBuf::new(), differs };
        let failures = if fails { vec!["line 1".to_owned()] } else { Vec::new() };
        case.judge(way, Ok(Played { failures, skips, ..Played::default() })).verdict
    }

    #[test]
    fn differs_excuses_only_a_failure_on_stock() {
        assert_eq!(verdict(true, Way::Stock, true, 0), Verdict::Differs);
        assert_eq!(verdict(true, Way::Stock, false, 0), Verdict::Stale);
        assert_eq!(verdict(true, Way::Heddle, true, 0), Verdict::Fail);
    }

    #[test]
    fn nothing_may_be_skipped() {
        assert_eq!(verdict(false, Way::Stock, false, 1), Verdict::Fail);
        assert_eq!(verdict(false, Way::Heddle, false, 1), Verdict::Fail);
        assert_eq!(verdict(false, Way::Heddle, false, 0), Verdict::Pass);
    }
}
