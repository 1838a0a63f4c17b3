//! A hub as a lab has it, with TLS and a durable store, and a dashboard to press keys in.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use portable_pty::CommandBuilder;
use testrig_bench::{InTerminal, Owned};
use testrig_client::{Access, read_token};

use crate::Bench;

/// No part of a second, so that the presses meet every moment of the hub's.
const BETWEEN_KEYS: Duration = Duration::from_millis(137);

/// Starts a hub, which the bench's commands find as their default one.
pub fn hub(bench: &Bench) -> Result<Owned> {
    hub_with(bench, "")
}

/// Each of the `flags` follows a space.
pub fn hub_with(bench: &Bench, flags: &str) -> Result<Owned> {
    // The key is of the kind that a hub makes for itself.
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let certificate = rcgen::CertificateParams::new(["localhost".to_owned()])?.self_signed(&key)?;
    bench.write("cert.pem", certificate.pem())?;
    bench.write("key.pem", key.serialize_pem())?;
    hub_at(bench, "127.0.0.1:0", flags)
}

/// Kills that hub, and starts it again at its address.
pub fn restart(bench: &Bench, hub: Owned) -> Result<Owned> {
    drop(hub);
    let address = fs::read_to_string(bench.path("home/hub/address"))?;
    hub_at(bench, address.trim().trim_start_matches("wss://"), "")
}

fn hub_at(bench: &Bench, address: &str, flags: &str) -> Result<Owned> {
    let line = format!("testrig hub --listen {address} --tls-cert cert.pem --tls-key key.pem");
    let mut command = bench.command(&format!("{line}{flags}"));
    let mut hub = Owned(command.stdout(Stdio::piped()).spawn()?);
    let greeting = hub.0.stdout.as_mut().context("the hub has no output")?;
    BufReader::new(greeting).read_line(&mut String::new())?;
    Ok(hub)
}

/// Starts workers for that hub.
pub fn workers(bench: &Bench, count: u32, slots: u32) -> Result<Vec<Owned>> {
    let start = |number| {
        let line = format!("testrig worker --name worker-{number} --slots {slots}");
        Ok(Owned(bench.command(&line).spawn()?))
    };
    (1..=count).map(start).collect()
}

pub fn access_of_workers(bench: &Bench) -> Result<Access> {
    let address = fs::read_to_string(bench.path("home/hub/address"))?;
    Ok(Access {
        hub: address
            .parse()
            .ok()
            .context("the hub's address is unreadable")?,
        token: read_token(&bench.path("home/hub/tokens/worker"))?,
    })
}

/// The flag that sends a run to the hub.
pub fn flag(bench: &Bench) -> Result<String> {
    Ok(format!("--hub {}", access_of_workers(bench)?.hub))
}

pub struct Dashboard(pub InTerminal);

impl Dashboard {
    /// Opens a dashboard on the tab with this digit.
    pub fn open(bench: &Bench, tab: &str) -> Result<Self> {
        let mut command = CommandBuilder::new(&bench.testrig);
        command.arg("tui");
        command.env("TESTRIG_HOME", bench.path("home"));
        let mut terminal = InTerminal::start(command)?;
        terminal.until(|screen| screen.contains("Overview"))?;
        terminal.press(tab)?;
        Ok(Self(terminal))
    }

    /// Opens and closes the help, under which the tab is drawn too, until `is_over`. Returns the
    /// milliseconds that the slowest press took to show.
    pub fn slowest_key(&mut self, mut is_over: impl FnMut() -> Result<bool>) -> Result<f64> {
        let (mut slowest, mut is_open) = (Duration::ZERO, false);
        while is_open || !is_over()? {
            let began = Instant::now();
            is_open = !is_open;
            self.0.press("?")?;
            self.0
                .until(|screen| screen.contains("╭ keys") == is_open)?;
            slowest = slowest.max(began.elapsed());
            thread::sleep(BETWEEN_KEYS);
        }
        Ok(slowest.as_secs_f64() * 1e3)
    }

    /// Presses keys that each change the screen, one at a time and once it is still. Returns the
    /// milliseconds that the slowest took to show.
    pub fn slowest_of(&mut self, keys: impl Iterator<Item = char>) -> Result<f64> {
        let mut slowest = Duration::ZERO;
        for key in keys {
            let before = self.0.until_still(BETWEEN_KEYS);
            let began = Instant::now();
            self.0.press(&key.to_string())?;
            self.0.until_other_than(&before)?;
            slowest = slowest.max(began.elapsed());
        }
        Ok(slowest.as_secs_f64() * 1e3)
    }
}
