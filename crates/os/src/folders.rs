//! Where testrig keeps a user's files unless it is told otherwise.

use std::env;
use std::path::{Path, PathBuf};

/// `TESTRIG_HOME`, or else `testrig` in the user's XDG data folder.
pub fn home() -> PathBuf {
    let named = |name| env::var_os(name).filter(|value| !value.is_empty());
    if let Some(home) = named("TESTRIG_HOME") {
        return home.into();
    }
    named("XDG_DATA_HOME")
        .map_or_else(
            || env::home_dir().unwrap_or_default().join(".local/share"),
            PathBuf::from,
        )
        .join("testrig")
}

/// The data folder of this user's default hub.
pub fn hub() -> PathBuf {
    home().join("hub")
}

/// The data folder of this user's workers.
pub fn workers() -> PathBuf {
    home().join("workers")
}

/// The history that all runs without a hub share.
pub fn local() -> PathBuf {
    home().join("local")
}

/// All that testrig keeps for this user, secrets included.
pub fn private() -> [PathBuf; 4] {
    [hub(), workers(), local(), login()]
}

/// The file that `testrig login` writes.
pub fn login() -> PathBuf {
    home().join("login.toml")
}

/// Where a hub with this data folder keeps its tokens, each in a file named for its role.
pub fn tokens_in(data: &Path) -> PathBuf {
    data.join("tokens")
}

/// Where a hub with this data folder notes how to reach it from its own machine.
pub fn address_in(data: &Path) -> PathBuf {
    data.join("address")
}
