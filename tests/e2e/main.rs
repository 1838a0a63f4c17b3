//! End-to-end tests. They drive the real binary, with real sockets, terminals and databases.
#![cfg(test)]

mod access;
#[cfg(target_os = "linux")]
mod addresses;
mod admin;
mod admin_keys;
mod agents;
mod backups;
mod bad_input;
#[cfg(target_os = "linux")]
mod builds;
mod compatibility;
mod console;
mod dashboard;
mod data;
#[cfg(unix)]
mod deploy;
mod disguises;
#[cfg(target_os = "linux")]
mod disks;
#[cfg(target_os = "linux")]
mod docs;
mod faults;
#[cfg(unix)]
mod frameworks;
mod guards;
mod harness;
mod history;
mod hostile;
#[cfg(target_os = "linux")]
mod hosts;
mod http;
mod http2;
mod imports;
mod init_tests;
mod journeys;
mod k6;
#[cfg(unix)]
mod kept_setups;
mod large_rig;
mod layers;
mod leaks;
mod learning;
#[cfg(unix)]
mod limits;
mod load;
mod local;
mod lost_data;
#[cfg(target_os = "linux")]
mod mbt;
#[cfg(target_os = "linux")]
mod mixed_lab;
#[cfg(unix)]
mod model_faults;
mod models;
mod monitors;
#[cfg(unix)]
mod needs;
#[cfg(unix)]
mod networks;
mod operations;
mod plans;
mod postgres;
#[cfg(target_os = "linux")]
mod postgres_urls;
mod proxies;
mod queue;
mod recorded_streams;
#[cfg(target_os = "linux")]
mod references;
mod replays;
mod reports;
#[cfg(target_os = "linux")]
mod reuse;
#[cfg(target_os = "linux")]
mod reverse_proxies;
mod roles;
#[cfg(unix)]
mod rules;
mod running_tests;
mod runs;
mod scenarios;
mod scripts;
#[cfg(unix)]
mod secrets;
#[cfg(target_os = "linux")]
mod services;
mod setup_teardown;
mod shapes;
mod sloppy_servers;
#[cfg(target_os = "linux")]
mod storms;
mod strain;
mod streams;
#[cfg(unix)]
mod suite_faults;
#[cfg(unix)]
mod suites;
#[cfg(unix)]
mod temporary_files;
mod transports;
#[cfg(target_os = "linux")]
mod upgrades;
mod verdicts;
mod webhooks;
#[cfg(windows)]
mod windows;
