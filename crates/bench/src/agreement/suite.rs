//! A public suite: where its sources come from, and the folder that keeps them between runs.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::native::Framework;
use crate::Bench;
use crate::rounds::time;
use crate::setting::kept_folder;

/// A machine need not have Debian's lists of source packages, so these are kept beside the suites.
const LIST_DEBIAN_SOURCES: &str = r#"apt=$(dirname "$PWD")/apt
mkdir -p "$apt/lists/partial"
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Origin: Debian' | sort -u >"$apt/sources.list"
set -- -o "Dir::Etc::SourceList=$apt/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt"
apt-get "$@" update"#;

#[derive(Clone, Copy)]
pub enum Source {
    /// A source distribution. The package is installed too, in a virtualenv of the suite's own.
    PyPi,
    Npm,
    CratesIo,
    /// A package of Debian's, and the path of the sources in it. Debian has one version of each.
    Debian(&'static str, &'static str),
    /// The same for a Go module, whose path ends with the suite's name.
    DebianGo(&'static str),
    /// A source package of Debian's.
    DebianDsc,
}

#[derive(Clone, Copy)]
pub struct Suite {
    pub name: &'static str,
    pub version: &'static str,
    pub source: Source,
    /// Shell commands that run in the sources, once.
    pub prepare: &'static [&'static str],
    /// A shell command for each agent, which makes what git ignores. `$SOURCES` are the prepared ones.
    pub setup: Option<&'static str>,
    pub framework: Framework,
    /// Spaces part its words.
    pub command: &'static str,
}

impl Suite {
    pub const fn new(
        source: Source,
        [name, version]: [&'static str; 2],
        framework: Framework,
        command: &'static str,
    ) -> Self {
        Self {
            name,
            version,
            source,
            prepare: &[],
            setup: None,
            framework,
            command,
        }
    }

    pub const fn prepare(self, prepare: &'static [&'static str]) -> Self {
        Self { prepare, ..self }
    }

    pub const fn setup(self, setup: &'static str) -> Self {
        let setup = Some(setup);
        Self { setup, ..self }
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.name, self.version).trim().to_owned()
    }

    /// Downloads and prepares the suite, unless an earlier run has done so with the same script.
    pub fn fetch(&self, bench: &Bench) -> Result<Fetched<'_>> {
        let folder = kept_folder("suites")?.join(self.name.replace('/', "-"));
        let (download, prepare) = (self.download(), self.prepare.join("\n"));
        let script = format!("{download}\ncd sources\n{prepare}\n");
        let (log, finished) = (folder.join("fetch.log"), folder.join("fetched-by.sh"));
        if !fs::read_to_string(&finished).is_ok_and(|earlier| earlier == script) {
            let _ = fs::remove_dir_all(&folder);
            fs::create_dir_all(&folder)?;
            let (mut shell, output) = (bench.command("sh -exc"), File::create(&log)?);
            shell
                .arg(&script)
                .current_dir(&folder)
                .env_remove("CARGO_TARGET_DIR")
                .stdout(output.try_clone()?)
                .stderr(output);
            time(&mut shell).with_context(|| {
                format!("{} cannot be fetched; see {}", self.name, log.display())
            })?;
            fs::write(finished, script)?;
        }
        Ok(Fetched {
            suite: self,
            folder,
        })
    }

    /// The script that makes the folder `sources`.
    fn download(&self) -> String {
        let Self { name, version, .. } = self;
        let unpack = "mkdir sources; tar xf *.t*gz --strip-components=1 -C sources";
        let extract = |package: &str, path: &str| {
            format!(
                "apt-get download {package}; dpkg -x *.deb debian; cp -rL debian/{path} sources"
            )
        };
        match self.source {
            Source::PyPi => format!(
                "python3 -m venv venv; PATH=$PWD/venv/bin:$PATH
                pip download --no-deps --no-binary {name} {name}=={version}; {unpack}
                pip install {name}=={version}"
            ),
            Source::Npm => format!("npm pack {name}@{version}; {unpack}"),
            // The crate is to be no part of a workspace above it.
            Source::CratesIo => format!(
                "(cd /; cargo info {name}@{version})
                cp -r \"${{CARGO_HOME:-$HOME/.cargo}}\"/registry/src/*/{name}-{version} sources
                grep -q '^.workspace' sources/Cargo.toml || echo '[workspace]' >>sources/Cargo.toml
                echo target >>sources/.gitignore"
            ),
            Source::Debian(package, path) => extract(package, path),
            Source::DebianGo(package) => {
                extract(package, &format!("usr/share/gocode/src/github.com/{name}"))
            }
            Source::DebianDsc => format!(
                "{LIST_DEBIAN_SOURCES}
                apt-get \"$@\" source --download-only --only-source {name}
                dpkg-source --skip-patches -x {name}_{version}[-+]*.dsc sources"
            ),
        }
    }
}

pub struct Fetched<'a> {
    suite: &'a Suite,
    folder: PathBuf,
}

impl Fetched<'_> {
    /// Copies the sources into the working folder, so that no run changes those that are kept.
    pub fn copy(&self, bench: &Bench, purpose: &str) -> Result<PathBuf> {
        let name = self.suite.name.replace('/', "-");
        let copy = bench.path(format!("{name}-{purpose}"));
        let sources = self.folder.join("sources");
        time(bench.command("cp -a").arg(sources).arg(&copy))?;
        Ok(copy)
    }

    /// The command, with the suite's own Python.
    pub fn words(&self) -> Vec<String> {
        let python = self.folder.join("venv/bin/python").display().to_string();
        let words = self.suite.command.split(' ').flat_map(|word| match word {
            "python" => vec![python.as_str()],
            "pytest" => vec![python.as_str(), "-m", "pytest"],
            _ => vec![word],
        });
        words.map(str::to_owned).collect()
    }

    pub fn setup(&self) -> Option<String> {
        let sources = self.folder.join("sources").display().to_string();
        Some(self.suite.setup?.replace("$SOURCES", &sources))
    }
}
