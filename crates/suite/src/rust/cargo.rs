//! Building test binaries with cargo, and learning what it would give them.

use std::collections::BTreeMap;
use std::env::consts::DLL_EXTENSION;
use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::{Artifact, BuildScript, Message, MetadataCommand, Package, TargetKind};
use testrig_os::guard::{Exit, Finished, Mode, Program};
use testrig_plan::{Tests, WHOLE_BUILDS};
use testrig_protocol::units::without_colour;

use super::arguments::Arguments;
use super::{configuration, names_in, rustc};
use crate::binaries::{Binary, has_in_its_data};
use crate::lines::Lines;
use crate::platform::{IS_WINDOWS, slashed};
use crate::{Built, Fault, Place, UNLIMITED, ask, cases, read, stand_ins};

/// A wrapper of rustc, which instruments the workspace's crates alone, and leaves the user's flags be.
const INSTRUMENT: &str = "#!/bin/sh\nexec \"$@\" -Cinstrument-coverage\n";

pub(super) async fn build(tests: &Tests, place: &Place) -> Result<Built, Fault> {
    let (arguments, mut base) = (Arguments::of(&place.command(tests)), place.base.clone());
    let Compiled {
        mut built,
        builder,
        has_doctests,
    } = compile(&arguments, tests, place).await?;
    if !built.binaries.is_empty() {
        let commands = commands_of(&build_command(&builder, &arguments)).await;
        configuration::add_runners(&mut built.binaries, &commands);
    }
    if arguments.targets.is_empty() && has_doctests {
        base.set("CARGO_TERM_COLOR", "never");
        match read(&base.with(arguments.doctests()).with(["--list"]), UNLIMITED).await {
            (finished, text) if finished.is_success() => {
                built.doctests = Vec::from_iter(names_in(&text).iter().map(slashed))
            }
            (finished, _) if finished.aside.contains("no library targets found") => {}
            (finished, _) => return fail(built, super::DOCTESTS, finished),
        }
    }
    Ok(built)
}

pub(super) struct Compiled {
    pub built: Built,
    /// The variables with which cargo finds that build up to date.
    pub builder: Program,
    has_doctests: bool,
}

/// Builds the test binaries.
pub(super) async fn compile(
    arguments: &Arguments,
    tests: &Tests,
    place: &Place,
) -> Result<Compiled, Fault> {
    let (base, mut builder) = (&place.base, place.base.clone());
    let describe =
        base.with(&arguments.cargo)
            .with(["metadata", "--no-deps", "--format-version=1"]);
    let metadata =
        MetadataCommand::parse(ask("cargo metadata", &describe.with(&arguments.manifest)).await?)?;
    let mut built = Built {
        target: metadata.target_directory.clone().into(),
        usual_target: Some(metadata.workspace_root.join("target").into()),
        configured: configuration::variables(&arguments.configurations(), place, true),
        ..Built::default()
    };
    if !arguments.only_doctests {
        if tests.coverage {
            instrument(&mut builder, &mut built, place).await?;
        }
        let build =
            build_command(&builder, arguments).with(["--message-format=json-render-diagnostics"]);
        let (finished, json) = read(&build, UNLIMITED).await;
        if !finished.is_success() {
            return Ok(Compiled {
                built: fail(built, WHOLE_BUILDS[0], finished)?,
                builder,
                has_doctests: false,
            });
        }
        let messages: Vec<_> = Message::parse_stream(json.as_bytes()).collect::<Result<_, _>>()?;
        gather(&mut built, &messages, &metadata.packages, base).await?;
        built.has_fixed_paths = tests.common.is_none() && has_fixed_paths(&built, &place.root)?;
    }
    let mut targets = metadata
        .packages
        .iter()
        .flat_map(|package| &package.targets);
    Ok(Compiled {
        has_doctests: targets.any(|target| target.doctest),
        built,
        builder,
    })
}

fn build_command(builder: &Program, arguments: &Arguments) -> Program {
    (builder.with(arguments.test()))
        .with(&arguments.packages)
        .with(&arguments.targets)
        .with(["--no-run"])
}

/// What cargo would run, which it only shows to people.
async fn commands_of(build: &Program) -> String {
    let (mut lines, mut commands, mut show) =
        (Lines::default(), String::new(), build.with(["--verbose"]));
    show.set("CARGO_TERM_COLOR", "never");
    let keep = |bytes: &[u8]| {
        lines.push(bytes, |line| {
            if line.contains("Executable") {
                commands.extend([&without_colour(line), "\n"]);
            }
        })
    };
    show.run(Mode::Merged, UNLIMITED, keep).await;
    commands
}

/// An optimised program may have such a path in its instructions, so rustc's notes are read too.
fn has_fixed_paths(built: &Built, root: &Path) -> std::io::Result<bool> {
    let programs = built.binaries.iter().map(|binary| &binary.program);
    for program in programs.chain(&built.companions) {
        let notes = fs::read_to_string(program.with_extension("d")).unwrap_or_default();
        let is_used = |name: &&str| notes.contains(&format!("# env-dep:{name}"));
        if ["CARGO_MANIFEST_DIR=", "CARGO_BIN_EXE_", "CARGO="]
            .iter()
            .any(is_used)
            || has_in_its_data(program, root)?
            || has_in_its_data(program, &built.target)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn fail(mut built: Built, id: &str, mut finished: Finished) -> Result<Built, Fault> {
    finished.output.clear();
    if !matches!(finished.exit, Some(Exit::Code(_))) {
        return Err(Fault::of("cargo", finished));
    }
    let mut case = cases::failed(Fault::of("cargo", finished));
    if let Some(first) = case.output.lines().find(|line| line.starts_with("error")) {
        case.message = first.to_owned();
    }
    built.errors.push((id.to_owned(), case));
    Ok(built)
}

async fn instrument(build: &mut Program, built: &mut Built, place: &Place) -> Result<(), Fault> {
    // Cargo keeps the products of each wrapper apart, by its path.
    let mut wrapper = built.target.join("testrig-instrument");
    if IS_WINDOWS {
        wrapper = stand_ins::install(&built.target, stand_ins::RUSTC)?;
    } else {
        fs::create_dir_all(&built.target)?;
        testrig_os::files::write_whole(&wrapper, INSTRUMENT.as_bytes())?;
        testrig_os::files::make_executable(&wrapper)?;
    }
    build.set("RUSTC_WORKSPACE_WRAPPER", wrapper);
    build.set("LLVM_PROFILE_FILE", place.scratch.join("build-%m.profraw"));
    let version = rustc(build, "-vV").await?;
    let llvm = version
        .lines()
        .find_map(|line| line.strip_prefix("LLVM version: ")?.split('.').next());
    built.llvm = llvm.map(str::to_owned);
    Ok(())
}

async fn gather(
    built: &mut Built,
    messages: &[Message],
    packages: &[Package],
    base: &Program,
) -> Result<(), Fault> {
    let (mut artifacts, mut scripts) = (Vec::new(), Vec::new());
    for message in messages {
        match message {
            Message::CompilerArtifact(artifact) => artifacts.push(artifact),
            Message::BuildScriptExecuted(script) => scripts.push(script),
            _ => {}
        }
    }
    // Cargo reports artifacts as they are finished, and every agent must list them in one order.
    artifacts.sort_by_key(|a| (&a.package_id, !is_library(a), &a.target.src_path));
    let (mut libraries, mut needs_std) = (Vec::<PathBuf>::new(), false);
    for artifact in &artifacts {
        let kinds = &artifact.target.kind;
        let package = packages
            .iter()
            .find(|package| package.id == artifact.package_id);
        match (&artifact.executable, package) {
            (Some(program), Some(package)) if artifact.profile.test => {
                let script = scripts
                    .iter()
                    .find(|script| script.package_id == package.id);
                built.binaries.push(binary(
                    artifact,
                    program.as_ref(),
                    package,
                    script.copied(),
                    &artifacts,
                )?);
                needs_std |= kinds.contains(&TargetKind::ProcMacro);
            }
            (Some(program), _) => built.companions.push(program.into()),
            _ if kinds.contains(&TargetKind::DyLib) || kinds.contains(&TargetKind::CDyLib) => {
                libraries.extend(artifact.filenames.iter().map(PathBuf::from));
                needs_std |= kinds.contains(&TargetKind::DyLib);
            }
            _ => {}
        }
    }
    let linked = scripts.iter().flat_map(|script| &script.linked_paths);
    let linked =
        linked.map(|path| PathBuf::from(path.as_str().rsplit('=').next().unwrap_or_default()));
    let mut folders: Vec<_> = linked
        .filter(|folder| folder.starts_with(&built.target))
        .collect();
    if needs_std {
        folders.push(rustc(base, "--print=target-libdir").await?.trim().into());
    }
    let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    libraries.extend(entries.map(|entry| entry.path()));
    libraries.retain(|path| path.extension().is_some_and(|end| end == DLL_EXTENSION));
    built.library_folders = libraries
        .iter()
        .filter_map(|path| Some(path.parent()?.to_owned()))
        .collect();
    built.library_folders.dedup();
    built.companions.extend(libraries);
    // Tests may read what their package's build script has written.
    let own = scripts.iter().filter(|script| {
        packages
            .iter()
            .any(|package| package.id == script.package_id)
    });
    let generated = own.flat_map(|script| crate::reports::files_under(script.out_dir.as_ref()));
    built
        .companions
        .extend(generated.filter(|path| path.extension().is_none_or(|end| end != "o")));
    Ok(())
}

fn kind_of(artifact: &Artifact) -> &'static str {
    match artifact.target.kind.first() {
        Some(TargetKind::Bin) => "bin",
        Some(TargetKind::Test) => "test",
        Some(TargetKind::Bench) => "bench",
        Some(TargetKind::Example) => "example",
        _ => "lib",
    }
}

fn is_library(artifact: &Artifact) -> bool {
    kind_of(artifact) == "lib"
}

fn binary(
    artifact: &Artifact,
    program: &Path,
    package: &Package,
    script: Option<&BuildScript>,
    all: &[&Artifact],
) -> Result<Binary, Fault> {
    let (kind, target, manifest) = (
        kind_of(artifact),
        &artifact.target.name,
        package.manifest_path.as_std_path(),
    );
    let folder = manifest.parent().unwrap_or(manifest).to_owned();
    let mut binary = Binary {
        name: package.name.to_string(),
        program: program.to_owned(),
        variables: variables(package),
        paths: [
            ("CARGO_MANIFEST_DIR".into(), folder.clone()),
            ("CARGO_MANIFEST_PATH".into(), manifest.into()),
        ]
        .into(),
        folder,
        selector: vec!["-p".into(), package.name.to_string(), format!("--{kind}")],
        opaque: !has_harness(&fs::read_to_string(manifest)?.parse()?, kind, target),
        ..Binary::default()
    };
    if !is_library(artifact) {
        binary.name += &format!(":{kind}:{target}");
        binary.selector.push(target.clone());
    }
    if let Some(script) = script {
        binary.variables.extend(script.env.iter().cloned());
        binary
            .paths
            .insert("OUT_DIR".into(), script.out_dir.clone().into());
    }
    let siblings = all
        .iter()
        .filter(|one| one.package_id == package.id && !one.profile.test && kind_of(one) == "bin");
    let siblings = siblings.filter_map(|one| {
        Some((
            format!("CARGO_BIN_EXE_{}", one.target.name),
            one.executable.clone()?.into(),
        ))
    });
    binary.paths.extend(siblings);
    Ok(binary)
}

/// Whether a target uses libtest, which cargo's metadata does not say.
fn has_harness(manifest: &toml::Table, kind: &str, name: &str) -> bool {
    let target = match manifest.get(kind) {
        Some(toml::Value::Array(targets)) => targets
            .iter()
            .find(|one| one.get("name") == Some(&name.into())),
        lib => lib,
    };
    target.and_then(|target| target.get("harness")) != Some(&false.into())
}

fn variables(package: &Package) -> BTreeMap<String, String> {
    fn or_empty(value: &Option<impl ToString>) -> String {
        value.as_ref().map(ToString::to_string).unwrap_or_default()
    }
    let version = &package.version;
    let values = [
        ("NAME", package.name.to_string()),
        ("VERSION", version.to_string()),
        ("VERSION_MAJOR", version.major.to_string()),
        ("VERSION_MINOR", version.minor.to_string()),
        ("VERSION_PATCH", version.patch.to_string()),
        ("VERSION_PRE", version.pre.to_string()),
        ("AUTHORS", package.authors.join(":")),
        ("DESCRIPTION", or_empty(&package.description)),
        ("HOMEPAGE", or_empty(&package.homepage)),
        ("REPOSITORY", or_empty(&package.repository)),
        ("LICENSE", or_empty(&package.license)),
        ("LICENSE_FILE", or_empty(&package.license_file)),
        ("README", or_empty(&package.readme)),
        ("RUST_VERSION", or_empty(&package.rust_version)),
    ];
    values
        .map(|(name, value)| (format!("CARGO_PKG_{name}"), value))
        .into()
}
