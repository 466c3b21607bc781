//! The program. All that it does is in the library, but for what concerns the whole process.

fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    give_freed_memory_back();
    report_fanout::cli::main()
}

/// Once it has seen one large buffer freed, glibc keeps that much for each thread. Conversion's buffers would then
/// still count while another thread publishes. Setting its thresholds stops them from rising. It also keeps the free
/// pages that lie between used ones, until it is asked for them.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the C library has no other way in")]
fn give_freed_memory_back() {
    // SAFETY: `mallopt` takes two integers, and no other thread exists yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 20);
    }
    // Without this thread the program only takes more memory.
    _ = std::thread::Builder::new().spawn(|| {
        loop {
            std::thread::sleep(std::time::Duration::from_secs(1));
            // SAFETY: `malloc_trim` takes an integer, and may be called from any thread.
            unsafe { libc::malloc_trim(0) };
        }
    });
}
