//! A host promises memory that it lacks, and kills the process when it is used. So we ask first.

/// The bytes that this process can still have, if the system tells.
pub fn free() -> Option<u64> {
    let mut host = sysinfo::System::new().ok()?;
    host.refresh_memory();
    let limit = host.cgroup_limits().map_or(u64::MAX, |it| it.total_memory.saturating_sub(it.rss));
    Some((host.available_memory() + host.free_swap()).min(limit))
}
