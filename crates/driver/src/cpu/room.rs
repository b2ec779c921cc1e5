//! How much more memory the process can use before the system would end it.

/// Only Linux hands out memory that it does not have, so elsewhere this is `None`.
pub fn available_memory() -> Option<u64> {
    let read = |path| std::fs::read_to_string(path).ok();
    let field = |path, name| {
        let text = read(path)?;
        let line = text.lines().find_map(|line| line.strip_prefix(name))?;
        line.split_whitespace().next()?.parse::<u64>().ok()
    };
    let in_container = || {
        let limit = field("/sys/fs/cgroup/memory.max", "")?;
        Some(limit.saturating_sub(field("/sys/fs/cgroup/memory.stat", "anon ")?))
    };
    let in_system =
        (field("/proc/meminfo", "MemAvailable:")? + field("/proc/meminfo", "SwapFree:")?) << 10;
    Some(in_system.min(in_container().unwrap_or(u64::MAX)))
}
