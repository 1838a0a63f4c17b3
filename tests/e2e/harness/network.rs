//! Network namespaces, which last as long as their test.

use std::fs::{self, File};
use std::os::fd::AsFd;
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
