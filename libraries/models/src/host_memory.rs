//! Finds how much host memory is free. Operating systems overcommit memory and kill the process
//! when it is touched, so callers check before they allocate.

/// Returns the bytes that this process can still allocate, or `None` if the system does not say.
pub fn free() -> Option<u64> {
    let mut host = sysinfo::System::new().ok()?;
    host.refresh_memory();
    let limit = host.cgroup_limits().map_or(u64::MAX, |it| it.total_memory.saturating_sub(it.rss));
    Some((host.available_memory() + host.free_swap()).min(limit).min(allowed()))
}

/// The bytes that `ulimit` allows, less a reserve for the program and its threads.
#[cfg(target_os = "linux")]
fn allowed() -> u64 {
    use rustix::process::{Resource, getrlimit};
    let left = |(resource, own): (_, u64)| Some(getrlimit(resource).current?.saturating_sub(own));
    let caps = [(Resource::As, 512 << 20), (Resource::Data, 32 << 20)];
    caps.into_iter().filter_map(left).min().unwrap_or(u64::MAX)
}

#[cfg(not(target_os = "linux"))]
fn allowed() -> u64 {
    u64::MAX
}
