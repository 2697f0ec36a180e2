//! Serves a program in another process, whose kernels issue the chip's instructions.
//!
//! The program is Ascend C, compiled against the headers in `ascendc/`. It runs each core's kernel once,
//! and sends what that issues. So it can crash or hang without harm to the simulator, and its side effects
//! happen once although the simulator reads each instruction twice.

mod channel;
mod decode;
mod default_sync;
mod guest;
mod heap;
mod history;
mod recording;
mod replay;
mod runs;

use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

use catlass_base::{Error, Report, Result, Soc};

use self::channel::{Channel, Reply, Request};
pub use self::guest::Guest;
use self::heap::Heap;
use self::history::History;
use self::recording::Recording;
pub use self::recording::Usage;
use self::replay::{Kind, Replay};
use crate::sim::device::Device;
use crate::sim::isa::Memory;
use crate::sim::launch::Launch;

/// The most blocks that a launch may ask for.
const MOST_BLOCKS: usize = u16::MAX as usize;

/// One launch of a program.
#[derive(Clone, Debug)]
pub struct Launched {
    /// Its time and its hazards.
    pub report: Report,
    /// What its instructions add up to.
    pub usage: Usage,
}

/// Runs a program's launches on a device until it hangs up, and gives them in order.
///
/// With them comes the mistake in the program's host code that ended it, if one did.
pub fn serve(socket: UnixStream, npu: &mut Device) -> (Vec<Launched>, Option<Error>) {
    let mut history = History::default();
    let mistake = answer(socket, npu, &mut history).err();
    (history.finish(), mistake)
}

fn answer(socket: UnixStream, npu: &mut Device, history: &mut History) -> Result<()> {
    let (channel, mut heap) = (Arc::new(Channel::new(socket)), Heap::default());
    while let Some(message) = channel.receive() {
        let [first, second] = message.words.map(|word| word as usize);
        match message.kind {
            Request::Chip => channel.send(Reply::Answer, [0; 4], &describe(npu.soc(), npu.cores())),
            Request::Allocate => {
                let granted = heap.allocate(npu, first, second).unwrap_or(0);
                channel.send(Reply::Answer, [granted as u64, 0, 0, 0], &[]);
            }
            Request::Free => heap.free(first),
            Request::Write => heap.write(first, &message.payload)?,
            Request::Read => history.read(heap.spoiled(first, second)),
            Request::Launch => {
                let (name, kind) = (message.text(), Kind::numbered(first).ok_or_else(garbled)?);
                let launched = launch(npu, &channel, &heap, name, kind, second)?;
                let picoseconds = (launched.report.time_us * 1e6) as u64;
                let hazards = history.add(launched, &heap);
                channel.send(Reply::Done, [hazards as u64, picoseconds, 0, 0], &[]);
            }
            Request::Complain => return Err(Error::Invalid(message.text())),
            Request::Place | Request::Batch => return Err(garbled()),
        }
    }
    Ok(())
}

fn garbled() -> Error {
    Error::Invalid(
        "the program has overwritten the memory through which it reaches the simulator".into(),
    )
}

/// The chip, as `Chip` in `interface.h`.
fn describe(soc: &Soc, cores: usize) -> Vec<u8> {
    const NAME_BYTES: usize = 63;
    let cores = [cores, cores * soc.vectors_per_cube()];
    let buffers = Memory::ALL.iter().map(|&memory| soc.bytes_of(memory));
    let figures = cores.into_iter().chain(buffers).chain([
        soc.l2_bytes() as usize,
        soc.mhz() as usize,
        soc.npu_arch(),
    ]);
    let figures = figures.flat_map(|figure| (figure as u64).to_ne_bytes());
    figures.chain(soc.name().bytes().take(NAME_BYTES)).collect()
}

fn launch(
    npu: &mut Device,
    channel: &Arc<Channel>,
    heap: &Heap,
    name: String,
    kind: Kind,
    blocks: usize,
) -> Result<Launched> {
    if !(1..=MOST_BLOCKS).contains(&blocks) {
        let message =
            format!("`{name}` is launched on {blocks} blocks, and may have 1 to {MOST_BLOCKS}");
        return Err(Error::Invalid(message));
    }
    let mut launch = Launch::new(name, 0);
    let recording = Arc::new(Recording::new(channel.clone(), heap.bind(&mut launch)?));
    Replay::install(&mut launch, npu.soc(), npu.cores(), recording.clone(), kind, blocks);
    launch.keeps_undefined = true;

    npu.launch(launch)?;
    let report = match npu.synchronize() {
        Ok(mut reports) => reports.pop().ok_or_else(garbled)?,
        Err(Error::Hazards(report)) => *report,
        Err(error) => return Err(error),
    };
    let usage = recording.usage();
    heap.visit(&usage.written, |start, bytes| {
        channel.send(Reply::Update, [start as u64, 0, 0, 0], bytes)
    });
    Ok(Launched { report, usage })
}

/// A thread that panics while it holds one of these locks fails the whole launch.
fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
