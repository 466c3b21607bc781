//! Each write in flight has a socket, and a process may have only so many files and sockets open.

use std::sync::LazyLock;

/// So many files are left for the work area, the source and the process itself.
const RESERVED: u64 = 64;
/// Its own socket, and as many again for those that are closing and for the work area's requests.
const FILES_FOR_A_WRITE: u64 = 2;
const MOST_WANTED: u64 = 1 << 15;

/// How many writes in flight the limit leaves room for, once it is raised as far as the system allows.
pub fn room_for_writes() -> u32 {
    static LIMIT: LazyLock<u64> = LazyLock::new(|| rlimit::increase_nofile_limit(MOST_WANTED).unwrap_or(MOST_WANTED));
    ((*LIMIT).min(MOST_WANTED).saturating_sub(RESERVED) / FILES_FOR_A_WRITE).max(1) as u32
}
