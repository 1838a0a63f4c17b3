//! Building for nextest, and having it use that build wherever the binaries now are.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use testrig_os::files::symlink;
use testrig_os::guard::Program;
use testrig_plan::{Tests, Words};
use tokio::task::JoinSet;

use super::options::Options;
use crate::framework::{Setting, Slot};
use crate::rust::arguments::Arguments;
use crate::rust::cargo::{self, Compiled};
use crate::{Built, Fault, Place, ask};

/// What nextest needs to know of a build, so that it needs no cargo.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Metadata {
    /// The JSON of `cargo metadata`, and that of `cargo nextest list`.
    cargo: String,
    binaries: String,
    workspace: PathBuf,
    /// Where the test binaries are, if cargo keeps them apart from its other products.
    build_folder: Option<PathBuf>,
}

pub(super) async fn build(tests: &Tests, place: &Place) -> Result<Built, Fault> {
    let options = Options::new(&place.command(tests), &place.base)?;
    let mut place = place.clone();
    place.base = options.line.environment(&place.base);
    let settings = options
        .general
        .chunks_exact(2)
        .filter(|flag| flag[0] == "--config");
    let settings = Vec::from_iter(settings.flatten().cloned());
    let flags = options.building.iter().map(|word| match word.as_str() {
        "--cargo-profile" => "--profile".to_owned(),
        "--build-jobs" => "--jobs".to_owned(),
        _ => word.clone(),
    });
    let test = [
        options.cargo(),
        vec!["test".to_owned()],
        flags.collect(),
        settings.clone(),
    ];
    let test = Words::new(test.concat()).map_err(|invalid| Fault::new(invalid.sentence()))?;
    let arguments = Arguments::of(&test);
    // nextest first asks rustc and cargo about the project, and then waits for the lock on the build.
    let mut early = JoinSet::new();
    if !tests.coverage {
        early.spawn(describe(
            &options,
            &arguments,
            &place.base,
            &place.base,
            &settings,
        ));
    }
    let Compiled {
        mut built, builder, ..
    } = cargo::compile(&arguments, tests, &place).await?;
    if built.has_errors() {
        return Ok(built);
    }
    let (binaries, facts, cargo) = match early.join_next().await {
        Some(Ok(Ok(described))) => described,
        _ => describe(&options, &arguments, &builder, &place.base, &settings).await?,
    };
    let path = |value: &Value| value.as_str().map(PathBuf::from);
    // `--target-dir` is unknown to `cargo metadata`.
    built.target = path(&facts["target-directory"]).unwrap_or(built.target);
    built.nextest = Some(Metadata {
        workspace: path(&serde_json::from_str::<Value>(&cargo)?["workspace_root"])
            .unwrap_or_default(),
        build_folder: path(&facts["build-directory"]).filter(|folder| *folder != built.target),
        cargo,
        binaries,
    });
    Ok(built)
}

/// nextest's list of the binaries, the facts of the build in that, and cargo's metadata.
fn describe(
    options: &Options,
    arguments: &Arguments,
    builder: &Program,
    base: &Program,
    settings: &[String],
) -> impl Future<Output = Result<(String, Value, String), Fault>> + use<> {
    let config_file = options.config_file.iter();
    let list = (builder.with(&options.line.program))
        .with(["list", "--list-type=binaries-only", "--message-format=json"])
        .with(&options.building)
        .with(&options.general)
        .with(config_file.map(|file| format!("--config-file={file}")));
    let is_network_flag =
        |word: &&String| ["--frozen", "--locked", "--offline"].contains(&word.as_str());
    let metadata = (base.with(&arguments.cargo))
        .with(["metadata", "--format-version=1", "--all-features"])
        .with(options.building.iter().filter(is_network_flag))
        .with(&arguments.manifest)
        .with(settings);
    async move {
        let binaries = ask("cargo nextest list", &list).await?;
        let facts = serde_json::from_str::<Value>(&binaries)?["rust-build-meta"].take();
        let platform = facts["target-platforms"][0]["triple"].as_str();
        let metadata = metadata.with(platform.map(|triple| format!("--filter-platform={triple}")));
        Ok((binaries, facts, ask("cargo metadata", &metadata).await?))
    }
}

/// How nextest is started on this agent.
#[derive(Default)]
pub(super) struct Reuse {
    /// The words up to `nextest`.
    program: Vec<String>,
    flags: Vec<String>,
    pub workspace: PathBuf,
}

impl Reuse {
    pub async fn prepare(setting: &Setting, options: &Options) -> Result<Self, Fault> {
        let Setting { built, place, .. } = setting;
        let Some(metadata) = &built.nextest else {
            return Ok(Self::default());
        };
        let mut reuse = Self {
            program: match built.files {
                // It has just described the build on this machine.
                None => options.line.program.clone(),
                Some(_) => find_nextest(options, &place.base).await?,
            },
            flags: Vec::new(),
            workspace: built.locate(&metadata.workspace, place),
        };
        let mut add =
            |flag: &str, path: &Path| reuse.flags.push(format!("{flag}={}", path.display()));
        for (name, json) in [("cargo", &metadata.cargo), ("binaries", &metadata.binaries)] {
            let path = place.scratch.join(format!("{name}-metadata.json"));
            fs::write(&path, json)?;
            add(&format!("--{name}-metadata"), &path);
        }
        let target = built.product(&built.target, place);
        if built.files.is_some() {
            fs::create_dir_all(&target)?;
            add("--target-dir-remap", &target);
            if let Some(folder) = &metadata.build_folder {
                add("--build-dir-remap", &built.product(folder, place));
            }
        }
        if setting.tests.common.is_none() {
            link_products(&target, &reuse.workspace.join("target"))?;
        }
        Ok(reuse)
    }

    pub fn program(
        &self,
        subcommand: &[&str],
        options: &Options,
        slot: &Slot,
        setting: &Setting,
    ) -> Program {
        let (built, place) = (&setting.built, &slot.place);
        let mut program = (options.line.environment(&place.base))
            .with(&self.program)
            .with(subcommand)
            .with(["--color=never"])
            .with(&self.flags)
            .with(&options.general);
        if built.files.is_some() {
            built.configure(&mut program, place);
        }
        // A trial has a copy of its own.
        let workspace = built
            .nextest
            .iter()
            .map(|one| built.locate(&one.workspace, place));
        program.with(workspace.map(|path| format!("--workspace-remap={}", path.display())))
    }
}

/// An agent may have nextest without cargo.
async fn find_nextest(options: &Options, base: &Program) -> Result<Vec<String>, Fault> {
    let alone = ["cargo-nextest", "nextest"].map(String::from).to_vec();
    for words in [options.line.program.clone(), alone] {
        let version = options
            .line
            .environment(base)
            .with(&words)
            .with(["--version"]);
        if ask("nextest", &version).await.is_ok() {
            return Ok(words);
        }
    }
    Err(Fault::new(
        "it has no cargo-nextest; install that, or have a setup do so",
    ))
}

/// Makes the products show where tests would look for them. The folder itself is no link, because
/// nextest's reports are in it, and must go back to the submitter.
fn link_products(real: &Path, usual: &Path) -> std::io::Result<()> {
    fs::create_dir_all(real.join("tmp"))?;
    fs::create_dir_all(usual)?;
    for entry in real.read_dir()? {
        let name = entry?.file_name();
        if name != "nextest" && usual.join(&name).symlink_metadata().is_err() {
            symlink(real.join(&name), usual.join(&name))?;
        }
    }
    Ok(())
}
