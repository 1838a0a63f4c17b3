//! From the profiles of instrumented binaries to lcov, with LLVM's own tools.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use testrig_os::guard::Program;

use super::rustc;
use crate::framework::{Setting, Slot};
use crate::{Fault, Place, ask};

fn profiles(place: &Place) -> PathBuf {
    place.scratch.join("profiles")
}

/// Tells an instrumented program where to write its profile.
pub(super) fn measure(program: &mut Program, setting: &Setting, slot: &Slot) {
    if setting.tests.coverage {
        let folder = match slot.is_trial {
            true => slot.place.scratch.clone(),
            false => profiles(&slot.place),
        };
        let name = format!("{}-%m.profraw", slot.number);
        program.set("LLVM_PROFILE_FILE", folder.join(name));
    }
}

pub(super) async fn coverage(setting: &Setting) -> Result<Option<String>, Fault> {
    let (folder, merged) = (
        profiles(&setting.place),
        setting.place.scratch.join("merged.profdata"),
    );
    if !folder.exists() {
        return Ok(None);
    }
    let merge = tool(setting, "llvm-profdata").await?.with([
        "merge",
        "--sparse",
        "--failure-mode=all",
        "-o",
    ]);
    ask("llvm-profdata", &merge.with([&merged, &folder])).await?;
    let objects = setting.built.objects(&setting.place).into_iter();
    let export = tool(setting, "llvm-cov")
        .await?
        .with(["export", "--format=lcov", "--instr-profile"])
        .with([merged]);
    ask(
        "llvm-cov",
        &export.with(objects.flat_map(|path| ["--object".into(), path])),
    )
    .await
    .map(Some)
}

/// A profile can be read only by the version of LLVM that wrote it.
async fn tool(setting: &Setting, name: &str) -> Result<Program, Fault> {
    let base = &setting.place.base;
    let named = base.get(&name.to_uppercase().replace('-', "_")).cloned();
    let libraries = rustc(base, "--print=target-libdir").await.ok();
    let rustups = libraries.map(|folder| {
        Path::new(folder.trim())
            .with_file_name("bin")
            .join(name)
            .into()
    });
    let versioned = setting
        .built
        .llvm
        .as_ref()
        .map(|version| format!("{name}-{version}").into());
    for path in [named, rustups, versioned, Some(OsString::from(name))]
        .into_iter()
        .flatten()
    {
        let program = base.with([path]);
        if ask(name, &program.with(["--help"])).await.is_ok() {
            return Ok(program);
        }
    }
    Err(Fault::new(format!(
        "it has no {name}; run `rustup component add llvm-tools` there"
    )))
}
