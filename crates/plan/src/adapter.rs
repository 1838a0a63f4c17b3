//! Which test framework a command belongs to.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::command::Words;
use crate::error::suggest;
use crate::{Invalid, written_as_text};

/// How tests are listed, run and judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adapter {
    Pytest,
    Cargo,
    Libtest,
    Go,
    Generic,
}

impl Adapter {
    const ALL: [Self; 5] = [
        Self::Pytest,
        Self::Cargo,
        Self::Libtest,
        Self::Go,
        Self::Generic,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Pytest => "pytest",
            Self::Cargo => "cargo",
            Self::Libtest => "libtest",
            Self::Go => "go",
            Self::Generic => "generic",
        }
    }

    /// Whether its tests are binaries, which are made once and shipped.
    pub fn builds(self) -> bool {
        match self {
            Self::Cargo | Self::Libtest | Self::Go => true,
            Self::Pytest | Self::Generic => false,
        }
    }

    pub(crate) fn of(command: &Words, folder: &Path) -> Option<Self> {
        let pytest = ["pytest", "py.test", "pytest-3", "-mpytest"];
        if command.position_after("cargo", "test").is_some() {
            Some(Self::Cargo)
        } else if command.position_after("go", "test").is_some() {
            Some(Self::Go)
        } else if pytest
            .iter()
            .any(|name| command.position_of(name).is_some())
        {
            Some(Self::Pytest)
        } else {
            is_libtest(&folder.join(&command[0])).then_some(Self::Libtest)
        }
    }
}

/// Every binary with libtest in it names this variable.
fn is_libtest(program: &Path) -> bool {
    let bytes = program
        .is_file()
        .then(|| std::fs::read(program).ok())
        .flatten();
    bytes.is_some_and(|bytes| {
        bytes.starts_with(b"\x7fELF")
            && String::from_utf8_lossy(&bytes).contains("RUST_TEST_THREADS")
    })
}

impl FromStr for Adapter {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let found = Self::ALL
            .into_iter()
            .find(|one| one.name().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| {
            Invalid::new(
                format!("there is no adapter `{text}`"),
                suggest(text, &Self::ALL.map(Self::name)),
            )
        })
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Framework {
    pub adapter: Adapter,
    /// For the generic adapter, with its placeholders.
    pub command: Words,
    /// Prints one id a line. Without it, a generic command is one test.
    pub list: Option<Words>,
}

written_as_text!(Adapter, "an adapter's name in quotes, such as \"pytest\"");
