//! Giving freed memory back to the system.
//!
//! glibc keeps what a thread has freed for that thread's own heap. No crate here wraps the call that
//! ends this, so it is declared here.
#![allow(unsafe_code)]

unsafe extern "C" {
    safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
}

pub fn trim() {
    malloc_trim(0);
}
