//! Plays the drafts of one seed, and keeps stock's outcomes for the next time.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use heddle_interop::{Played, StockWithoutWeb, Way};

use super::draft::Draft;
use super::standing::Standings;
use super::variants;

pub struct Runs<'a> {
    dir: PathBuf,
    stock: &'a StockWithoutWeb,
}

impl<'a> Runs<'a> {
    pub fn new(dir: PathBuf, stock: &'a StockWithoutWeb) -> Result<Runs<'a>> {
        fs::create_dir_all(&dir)?;
        Ok(Runs { dir, stock })
    }

    pub fn simulated(&self, draft: &Draft, name: &str) -> Result<Standings> {
        let file = self.dir.join(format!("{name}.toml"));
        fs::write(&file, variants::with_plugs_spared(draft).to_string())?;
        Standings::of(draft, &Way::Simulated.play(&file, &self.dir.join(name))?)
    }

    /// Stock is not played again on a text that it has played under this name.
    pub fn on_stock(&self, draft: &Draft, name: &str) -> Result<Standings> {
        let (file, scratch) = (self.dir.join(format!("{name}.toml")), self.dir.join(name));
        let text = draft.to_string();
        let is_known = fs::read_to_string(scratch.join("played.toml")).is_ok_and(|old| old == text);
        if is_known {
            return Standings::of(draft, &Played::read(&scratch)?);
        }
        fs::write(&file, &text)?;
        let played = self.stock.play(&file, &scratch)?;
        fs::write(scratch.join("played.toml"), text)?;
        Standings::of(draft, &played)
    }
}
