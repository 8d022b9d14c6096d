//! Times one request, RPC or command, and adds it to the figures.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use heddle_interop::{Web, WebReply};
use heddle_wire::{Client, Method};
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use crate::figures::Better::Less;
use crate::figures::Figures;
use crate::load::percentile_ms;

pub const JSON: &str = "application/json";
/// Each thing is called this often, or for this long. The later half of its times count.
const MOST_CALLS: usize = 200;
const LONGEST: Duration = Duration::from_millis(400);

/// `route` is under `/ws/v1/cluster/`, and `format` is the one to ask for.
pub async fn send(
    web: SocketAddr,
    method: &'static str,
    route: &str,
    format: &'static str,
    body: String,
) -> Result<()> {
    let path = format!("/ws/v1/cluster/{route}");
    let send = move || Web(web).send(method, &path, &[("Accept", format)], &body);
    let WebReply { status, body, .. } = spawn_blocking(send).await??;
    ensure!((200..300).contains(&status), "it gave {status}: {body:.300}");
    Ok(())
}

pub struct Timer<'f> {
    figures: &'f mut Figures,
}

impl Timer<'_> {
    pub fn new(figures: &mut Figures) -> Timer<'_> {
        Timer { figures }
    }

    pub async fn time(
        &mut self,
        name: &str,
        mut act: impl AsyncFnMut() -> Result<()>,
    ) -> Result<()> {
        let (first, mut times) = (Instant::now(), Vec::new());
        while times.len() < MOST_CALLS && (times.len() < 2 || first.elapsed() < LONGEST) {
            let started = Instant::now();
            act().await.with_context(|| name.to_owned())?;
            times.push(started.elapsed());
        }
        let later = times.split_off(times.len() / 2);
        self.figures.add(&format!("{name}, ms"), Less, percentile_ms(later, 50));
        Ok(())
    }

    pub async fn rpc<M: Method>(&mut self, client: &mut Client, request: M) -> Result<()> {
        self.time(M::NAME, async || Ok(client.call_as::<M, ()>(&request).await?)).await
    }

    /// The second run counts. `out` is an empty folder for what a command writes.
    pub async fn command(&mut self, name: &str, runs: [Command; 2], out: &Path) -> Result<()> {
        let mut time = Duration::ZERO;
        for mut command in runs {
            if out.exists() {
                fs::remove_dir_all(out)?;
            }
            fs::create_dir(out)?;
            let started = Instant::now();
            let output = spawn_blocking(move || command.stdout(Stdio::null()).output()).await??;
            time = started.elapsed();
            let errors = String::from_utf8_lossy(&output.stderr);
            // `tune` exits with 1 if it cannot meet its target.
            let is_done = output.status.success()
                || (name.starts_with("tune") && output.status.code() == Some(1));
            ensure!(is_done, "{name} failed: {errors:.500}");
        }
        self.figures.add(&format!("heddle {name}, ms"), Less, time.as_secs_f64() * 1e3);
        Ok(())
    }
}
