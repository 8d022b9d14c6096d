//! The least that a heartbeat could cost: a process that sends each frame back unread.

use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;
use std::{env, io};

use anyhow::Result;
use heddle_interop::{Daemon, Port};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::load::{BEAT, Pulse};
use crate::subject::Process;

/// With a `pause`, it sleeps so long whenever it has answered all that had come, as Heddle's threads
/// for many connections do.
pub fn serve(address: SocketAddr, pause: Duration) -> Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    if !pause.is_zero() {
        runtime.on_thread_park(move || std::thread::sleep(pause));
    }
    runtime.enable_all().build()?.block_on(accept(address))
}

async fn accept(address: SocketAddr) -> Result<()> {
    let listener = TcpListener::bind(address).await?;
    loop {
        let (mut stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::spawn(async move {
            let mut buffer = vec![0; 4096];
            while let count @ 1.. = stream.read(&mut buffer).await? {
                stream.write_all(&buffer[..count]).await?;
            }
            io::Result::Ok(())
        });
    }
}

/// The server's CPU time for one exchange in each round, while `peers` send `bytes` once a second.
pub async fn cost(
    bytes: &[u8],
    peers: usize,
    pause: Duration,
    rounds: usize,
    round: Duration,
) -> Result<Vec<f64>> {
    let (port, log) = (Port::reserve()?, tempfile::NamedTempFile::new()?);
    let mut command = Command::new(env::current_exe()?);
    command.arg("--echo").arg(port.address().to_string());
    command.arg("--echo-pause-ms").arg(pause.as_millis().to_string());
    let mut server = Daemon::spawn("the echo", &mut command, log.path())?;
    server.wait_until("its port", || std::net::TcpStream::connect(port.address()).ok())?;
    let (mut tasks, count) =
        (JoinSet::<io::Result<()>>::new(), std::rc::Rc::new(std::cell::Cell::new(0)));
    for _ in 0..peers {
        let mut stream = TcpStream::connect(port.address()).await?;
        stream.set_nodelay(true)?;
        let (mut bytes, count) = (bytes.to_vec(), count.clone());
        tasks.spawn_local(async move {
            let mut pulse = Pulse::every(BEAT);
            loop {
                pulse.next().await;
                stream.write_all(&bytes).await?;
                stream.read_exact(&mut bytes).await?;
                count.update(|count: u32| count + 1);
            }
        });
    }
    tokio::time::sleep(2 * BEAT).await;
    let (process, mut costs) = (Process(server.id()), Vec::new());
    for _ in 0..rounds {
        let before = process.cpu()?;
        count.set(0);
        tokio::time::sleep(round).await;
        costs.push((process.cpu()? - before).as_secs_f64() * 1e6 / f64::from(count.get()));
    }
    Ok(costs)
}
