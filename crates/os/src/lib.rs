//! All that depends on the operating system, behind a portable interface.
//!
//! The public modules hold the types and the code that every platform shares. Each platform has a
//! folder, which is compiled as the private module `platform`. A new platform must supply what
//! the public modules take from there. No type of one platform shows in the public interface.
//! `unix` has what Linux and macOS share, and `portable` what serves wherever Linux's own ways are missing.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

pub mod addresses;
pub mod container;
pub mod disk;
pub mod files;
pub mod folders;
pub mod guard;
pub mod process;
pub mod service;
pub mod shell;
pub mod socket;
pub mod stamps;
pub mod temporary;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;
#[cfg(not(target_os = "linux"))]
mod portable;
#[cfg(unix)]
mod unix;

/// Sets the process up. Call it first, before there is a second thread.
pub use platform::prepare_process;

/// An alarm that is finer than the runtime's, and what a thread and the machine have done with their time.
pub mod clock {
    pub use crate::platform::Processor;
    pub use crate::platform::clock::{Alarm, thread_times};
}

/// What this machine allows a process.
pub mod limits {
    use std::num::NonZeroUsize;

    pub use crate::platform::limits::{
        descriptor_limit, free_mappings, is_out_of_descriptors, port_limit, raise_descriptor_limit,
        reserve_descriptors, sharpen_timers,
    };

    /// The cores that this process may use: those of its affinity, and the whole ones of a container's quota.
    pub fn cores() -> NonZeroUsize {
        std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
    }
}

/// The memory of this process.
pub mod memory {
    /// Gives freed memory back to the system, where the allocator does not do so by itself. It blocks.
    pub fn release() {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        crate::platform::heap::trim();
    }

    /// Lets threads share one heap for each core. Otherwise heaps pass from thread to thread, and
    /// each grows in time to the most that any has needed. Call it before threads start.
    pub fn share_heaps() {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        crate::platform::heap::limit_arenas(crate::limits::cores().get());
    }
}

/// The login session of this process, and keeping its machine awake.
pub mod session {
    pub use crate::platform::session::{has_desktop, keep_awake};
}

/// The terminal on standard output.
pub mod terminal {
    pub use crate::platform::terminal::{has_hung_up, is_ours, wait_for_hang_up};
}
