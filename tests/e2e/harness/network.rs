//! Network namespaces, which last as long as their test.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::Command;

use rustix::thread::move_into_link_name_space;

use super::{Process, until};

pub struct Network(Process);

impl Network {
    /// Makes one with only loopback, and enters it.
    pub fn new() -> Self {
        let holder = Process::start(Command::new("unshare").args(["--net", "sleep", "600"]));
        let name = || fs::read_to_string(format!("/proc/{}/comm", holder.id())).unwrap();
        until(name, |name| name == "sleep\n");
        let network = Self(holder);
        network.ip("link set lo up");
        network
    }

    /// This thread is in it from now on, and so is all that it starts.
    pub fn enter(&self) {
        let namespace = File::open(format!("/proc/{}/ns/net", self.0.id())).unwrap();
        move_into_link_name_space(namespace.as_fd(), None).unwrap();
    }

    /// Enters it, and returns what `ip` prints.
    #[track_caller]
    pub fn ip(&self, words: &str) -> String {
        self.enter();
        Process::start(Command::new("ip").args(words.split(' ')))
            .finish()
            .exits(0)
            .stdout
    }

    /// Joins two by a cable, which is `eth0` at both ends.
    pub fn join(ends: [(&Self, &str); 2]) {
        ends[0].0.ip(&format!(
            "link add eth0 type veth peer name eth0 netns {}",
            ends[1].0.0.id()
        ));
        for (network, address) in ends {
            network.ip(&format!("address add {address} dev eth0"));
            network.ip("link set eth0 up");
        }
    }
}

/// A cable between two networks that can delay, lose and cut. It is `wire` at both ends.
pub struct Wire {
    _relay: Process,
    settings: PathBuf,
}

impl Wire {
    /// Its ends are 10.2.0.1 and 10.2.0.2. This thread is left in the `near` network.
    pub fn lay(near: &Network, far: &Network, settings: PathBuf) -> Self {
        near.enter();
        fs::write(&settings, "{}").unwrap();
        let relay = Process::start(
            Command::new("python3")
                .args(["-c", include_str!("wire.py")])
                .arg(&settings),
        );
        relay.await_text("ready");
        near.ip(&format!("link set far netns {} name wire", far.0.id()));
        for (network, address) in [(far, "10.2.0.2/24"), (near, "10.2.0.1/24")] {
            network.ip(&format!("address add {address} dev wire"));
            network.ip("link set wire up");
        }
        Self {
            _relay: relay,
            settings,
        }
    }

    /// As `wire.py` describes them.
    pub fn set(&self, settings: serde_json::Value) {
        testrig_os::files::write_whole(&self.settings, settings.to_string().as_bytes()).unwrap();
    }
}
