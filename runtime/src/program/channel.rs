//! The messages between the simulator and a program. `ascendc/src/channel.h` is the other end.
//!
//! Each is six native words and a payload: its kind, four numbers, and the payload's length.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use super::lock;

/// What the program sends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Request {
    /// Asks for the chip's figures.
    Chip,
    /// Gives the next number to a line, of the file in the payload.
    Place,
    /// Asks for memory, by its address in the program and its size. The answer is the size granted, or 0.
    Allocate,
    /// Frees the memory at an address.
    Free,
    /// Writes the payload to an address.
    Write,
    /// Says that the host copies so many bytes from an address.
    Read,
    /// Launches the kernel that the payload names, by its kind and its number of blocks.
    Launch,
    /// Answers a `Resume`, with whether the core has ended. The payload has its instructions.
    Batch,
    /// Says why the program is about to end.
    Complain,
}

/// What the simulator sends.
#[derive(Clone, Copy)]
pub(super) enum Reply {
    Answer,
    /// Asks for a core's next instructions: whether it is a vector core, its block, its lane, and the
    /// value that it last asked for.
    Resume,
    /// Gives the new contents of the allocation at an address.
    Update,
    /// Ends a launch, with its number of hazards and its picoseconds. One that was stopped has none.
    Done,
}

pub(super) struct Message {
    pub kind: Request,
    pub words: [u64; 2],
    pub payload: Vec<u8>,
}

impl Message {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.payload).into_owned()
    }
}

pub(super) struct Channel {
    socket: UnixStream,
    places: Mutex<Vec<String>>,
}

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, places: Mutex::default() }
    }

    /// If the program has gone, the next [`receive`](Self::receive) says so.
    pub fn send(&self, reply: Reply, [a, b, c, d]: [u64; 4], payload: &[u8]) {
        let header = [reply as u64, a, b, c, d, payload.len() as u64];
        let mut socket = &self.socket;
        _ = socket.write_all(bytemuck::bytes_of(&header)).and_then(|()| socket.write_all(payload));
    }

    /// The next message other than a place, or `None` once the program has gone.
    pub fn receive(&self) -> Option<Message> {
        use Request::{Allocate, Batch, Chip, Complain, Free, Launch, Place, Read, Write};
        loop {
            let mut header = [0_u64; 6];
            (&self.socket).read_exact(bytemuck::bytes_of_mut(&mut header)).ok()?;
            let [kind, first, second, .., bytes] = header;
            let kinds = [Chip, Place, Allocate, Free, Write, Read, Launch, Batch, Complain];
            let mut payload = Vec::with_capacity(bytes.min(1 << 26) as usize);
            (&self.socket).take(bytes).read_to_end(&mut payload).ok()?;
            let message =
                Message { kind: *kinds.get(kind as usize)?, words: [first, second], payload };
            if message.kind != Place {
                return Some(message);
            }
            lock(&self.places).push(format!("{}:{first}", message.text()));
        }
    }

    /// A numbered line, as `file:line`.
    pub fn place(&self, index: u32) -> String {
        lock(&self.places).get(index as usize).cloned().unwrap_or_else(|| "the kernel".into())
    }
}
