//! The host memory behind tensors. Small blocks are kept for the next tensor, since fresh pages cost
//! more than most small launches do.

use std::ops::{Deref, DerefMut};

use catlass_base::{Error, Result, text};
use memmap2::MmapMut;

const PAGE: usize = 1 << 12;
const LARGEST_KEPT: usize = 4 << 20;
const MOST_KEPT: usize = 32 << 20;

/// Zeroed, page-aligned host memory that costs nothing until it is touched.
pub(crate) fn host_bytes(count: usize) -> Result<MmapMut> {
    let bytes = MmapMut::map_anon(count)
        .map_err(|cause| Error::host(format!("{} of memory", text::size(count as u64)), cause))?;
    // Each row of a tile lies in another small page. The hint is only for speed.
    #[cfg(target_os = "linux")]
    let _ = bytes.advise(memmap2::Advice::HugePage);
    Ok(bytes)
}

/// A tensor's bytes, and perhaps some more.
#[derive(Debug, Default)]
pub(crate) struct Pages(Option<MmapMut>);

impl Deref for Pages {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // Even no bytes are aligned for any element.
        self.0.as_deref().unwrap_or(bytemuck::cast_slice::<u64, _>(&[]))
    }
}

impl DerefMut for Pages {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.0.as_deref_mut().unwrap_or(bytemuck::cast_slice_mut::<u64, _>(&mut []))
    }
}

#[derive(Debug, Default)]
pub(super) struct Pool {
    /// By the logarithm of their size.
    free: [Vec<MmapMut>; LARGEST_KEPT.ilog2() as usize + 1],
    kept_bytes: usize,
    pub reused: u64,
}

impl Pool {
    /// The first `count` bytes are zero.
    pub fn take(&mut self, count: usize) -> Result<Pages> {
        let size = match count {
            0 => return Ok(Pages(None)),
            1..=LARGEST_KEPT => count.next_power_of_two().max(PAGE),
            _ => return Ok(Pages(Some(host_bytes(count)?))),
        };
        let Some(mut kept) = self.free[size.ilog2() as usize].pop() else {
            return Ok(Pages(Some(host_bytes(size)?)));
        };
        (self.kept_bytes, self.reused) = (self.kept_bytes - size, self.reused + 1);
        kept[..count].fill(0);
        Ok(Pages(Some(kept)))
    }

    pub fn give_back(&mut self, Pages(pages): Pages) {
        let has_room = |it: &MmapMut| it.len() <= LARGEST_KEPT.min(MOST_KEPT - self.kept_bytes);
        if let Some(pages) = pages.filter(has_room) {
            self.kept_bytes += pages.len();
            self.free[pages.len().ilog2() as usize].push(pages);
        }
    }
}
