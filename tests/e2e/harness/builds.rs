//! Other versions of testrig, without compiling again: copies of the binary with another label.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use testrig_protocol::builds::Build;
use testrig_protocol::label::{PLATFORM, PROTOCOL, VERSION};

use super::{Lab, Process};

/// Child processes write these files. One that a thread here had open could be busy when it is run.
fn run(command: &mut Command) {
    Process::start(command).finish().exits(0);
}

/// The binary without its symbols, which makes it quicker to copy, and where its label's words are.
static SMALL: LazyLock<(PathBuf, u64)> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR"));
    let (path, new) = (
        folder.join("stripped"),
        folder.join(std::process::id().to_string()),
    );
    run(Command::new("strip")
        .arg("-o")
        .arg(&new)
        .arg(env!("CARGO_BIN_EXE_testrig")));
    let words = format!(" {PLATFORM} {VERSION} {PROTOCOL}\0");
    let at = memchr::memmem::find(&fs::read(&new).unwrap(), words.as_bytes());
    fs::rename(new, &path).unwrap();
    (path, at.unwrap() as u64 + 1)
});

impl Lab {
    /// Makes a binary whose platform, version and protocol begin with these letters. A space keeps one.
    pub fn build(&self, name: &str, initials: [char; 3]) -> PathBuf {
        let ((small, at), path) = (&*SMALL, self.path(name));
        let words = [PLATFORM, VERSION, PROTOCOL].into_iter().zip(initials);
        let words = words.map(|(word, initial)| match initial {
            ' ' => word.to_owned(),
            _ => format!("{initial}{}", &word[1..]),
        });
        // A suite ships its folder, and would take the binary to every worker.
        let ignored = fs::read_to_string(self.path(".gitignore")).unwrap_or_default();
        self.write(".gitignore", format!("{ignored}/{name}\n"));
        self.write("label", Vec::from_iter(words).join(" "));
        run(Command::new("cp").arg(small).arg(&path));
        run(Command::new("dd")
            .arg(format!("if={}", self.path("label").display()))
            .arg(format!("of={}", path.display()))
            .args(["bs=1", "conv=notrunc", &format!("seek={at}")]));
        path
    }

    /// Restarts the hub from this binary, which later commands use too.
    pub fn upgrade_hub(&mut self, binary: &std::path::Path) {
        self.binary = binary.to_owned();
        self.restart_hub();
    }

    pub fn hash_of(&self, file: impl AsRef<std::path::Path>) -> String {
        let file = fs::File::open(self.path("").join(file)).unwrap();
        Build::of(file).unwrap().sha256.to_string()
    }
}
