//! Keeping the allocator of glibc from holding memory that is free.
//!
//! No crate here wraps these calls, so they are declared here.
#![allow(unsafe_code)]

use std::ffi::c_int;

const M_ARENA_MAX: c_int = -8;

unsafe extern "C" {
    safe fn malloc_trim(pad: usize) -> c_int;
    safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
}

pub fn trim() {
    malloc_trim(0);
}

pub fn limit_arenas(most: usize) {
    mallopt(M_ARENA_MAX, most.try_into().unwrap_or(c_int::MAX));
}
