//! Tests start the debug binary thousands of times. At a fixed address, it has no 400,000 pointers to relocate first.

fn main() {
    let says = |name, end| std::env::var(name).is_ok_and(|value| value.ends_with(end));
    if says("PROFILE", "debug") && says("TARGET", "linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
