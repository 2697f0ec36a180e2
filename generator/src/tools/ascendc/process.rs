//! Runs a built program, and serves it as its device.

use std::io::{self, ErrorKind, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::Duration;

use catlass_runtime::kernel::Launch;
use catlass_runtime::program::{Guest, Launched, serve};
use catlass_runtime::{Device, Soc};
use tempfile::TempDir;

use crate::tools::error::{Context, Result};

/// The most that is kept of what a program prints, on each of its two streams.
const MOST_OUTPUT: u64 = 64 << 20;

pub(super) struct Ending {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub launches: Vec<Launched>,
    /// The mistake in its host code that ended it.
    pub complaint: Option<String>,
}

/// Starts a program with the address of a socket, which lasts as long as the folder does.
fn start(command: &mut Command) -> Result<(Child, UnixListener, TempDir)> {
    let folder = tempfile::tempdir()?;
    let address = folder.path().join("socket");
    let listener = UnixListener::bind(&address)?;
    command.env("CATLASS_SIM_SOCKET", &address).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command
        .spawn()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    Ok((child, listener, folder))
}

/// Ends a program when it is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Starts a program that issues the instructions of a launch, for as long as that lives.
pub(super) fn host(command: &mut Command, guest: Guest, soc: &Soc) -> Result<Launch> {
    let (child, listener, _folder) = start(command)?;
    let mut running = Running(child);
    let (socket, stderr) = (accept(&listener, &mut running.0)?, running.0.stderr.take());
    let launch = socket.map(|socket| guest.host(socket, running, soc)).transpose()?.flatten();
    launch.with_context(|| {
        format!("the exported code launches nothing: {}", collect(stderr).trim_end())
    })
}

pub(super) fn run(command: &mut Command, npu: &mut Device) -> Result<Ending> {
    let (mut child, listener, _folder) = start(command)?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    thread::scope(|scope| {
        let readers = [scope.spawn(|| collect(stdout)), scope.spawn(|| collect(stderr))];
        let (launches, complaint) = match accept(&listener, &mut child) {
            Ok(None) => (Vec::new(), None),
            Ok(Some(socket)) => {
                let (launches, mistake) = serve(socket, npu);
                (launches, mistake.map(|error| error.to_string()))
            }
            Err(error) => (Vec::new(), Some(error.to_string())),
        };
        if complaint.is_some() {
            child.kill()?;
        }
        let status = child.wait()?;
        let [stdout, stderr] = readers.map(|reader| reader.join().unwrap_or_default());
        Ok(Ending { status, stdout, stderr, launches, complaint })
    })
}

/// The program's connection, unless it ends without making one.
fn accept(listener: &UnixListener, child: &mut Child) -> io::Result<Option<UnixStream>> {
    listener.set_nonblocking(true)?;
    loop {
        let has_ended = child.try_wait()?.is_some();
        match listener.accept() {
            Ok((socket, _)) => return socket.set_nonblocking(false).map(|()| Some(socket)),
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            Err(_) if has_ended => return Ok(None),
            Err(_) => thread::sleep(Duration::from_millis(1)),
        }
    }
}

fn collect(stream: Option<impl Read>) -> String {
    let mut bytes = Vec::new();
    if let Some(mut stream) = stream {
        _ = stream.by_ref().take(MOST_OUTPUT).read_to_end(&mut bytes);
        if io::copy(&mut stream, &mut io::sink()).is_ok_and(|rest| rest > 0) {
            bytes.extend(format!("\n[cut after {MOST_OUTPUT} bytes]\n").bytes());
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
