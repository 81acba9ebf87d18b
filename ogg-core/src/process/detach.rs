//! Cutting a process's ties to whoever started it.

use std::fs;
use std::os::fd::RawFd;

use nix::unistd::{close, setsid};

/// Leaves the terminal's session, and closes the pipes and locks that a script has let slip through.
/// It must run before this process opens anything of its own.
pub fn detach() {
    // It fails for the leader of a job, which a person has started by hand and can see.
    _ = setsid();

    let listed = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> =
        listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();

    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        _ = close(descriptor);
    }
}
