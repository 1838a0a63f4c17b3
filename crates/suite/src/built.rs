//! Test binaries: making them once, and carrying them to other machines.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use testrig_files::{Content, Entry, Manifest, Parcel};
use testrig_os::guard::Program;
use testrig_plan::{Adapter, Tests};
use testrig_protocol::suite::Case;

use crate::{Fault, Place, go, rust};

/// What a build gave. Its paths are all the builder's.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Built {
    /// The builder's copy of the sources.
    pub(crate) root: PathBuf,
    /// Where its products are.
    pub(crate) target: PathBuf,
    pub(crate) binaries: Vec<Binary>,
    /// Other programs and libraries that the tests need.
    pub(crate) companions: Vec<PathBuf>,
    pub(crate) library_folders: Vec<PathBuf>,
    /// What did not build, by an id for it.
    pub(crate) errors: Vec<(String, Case)>,
    pub(crate) doctests: Vec<String>,
    /// The major version of the LLVM that instrumented it.
    pub(crate) llvm: Option<String>,
    /// The manifest of its products, if they were shipped.
    pub files: Option<Content>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Binary {
    /// What the ids of its tests start with.
    pub name: String,
    pub program: PathBuf,
    pub folder: PathBuf,
    pub variables: BTreeMap<String, String>,
    /// Variables whose values are paths.
    pub paths: BTreeMap<String, PathBuf>,
    /// The arguments that make the framework's command run only this binary.
    pub selector: Vec<String>,
    /// It has a `main` of its own, so it is one test.
    pub opaque: bool,
}

/// Builds in `place`. A fault of the sources is no `Fault`, but a test that fails.
pub async fn build(tests: &Tests, place: &Place) -> Result<Built, Fault> {
    let command = &tests.framework.command;
    let mut built = match tests.framework.adapter {
        Adapter::Cargo => rust::build(command, tests.coverage, place).await?,
        Adapter::Libtest => rust::adopt(command, place)?,
        Adapter::Go => go::build(command, place).await?,
        Adapter::Pytest | Adapter::Generic => Built::default(),
    };
    built.root.clone_from(&place.root);
    Ok(built)
}

impl Built {
    /// Products keep their places beside each other, because tests find programs that way.
    fn shipped_as(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.target).map_or_else(
            |_| Path::new("outside").join(path.strip_prefix("/").unwrap_or(path)),
            Path::to_owned,
        )
    }

    fn products(&self) -> impl Iterator<Item = &PathBuf> {
        self.binaries
            .iter()
            .map(|binary| &binary.program)
            .chain(&self.companions)
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// Adds its products to a parcel.
    pub fn pack(&mut self, parcel: &mut Parcel) -> io::Result<()> {
        let mut manifest = Manifest::default();
        for path in self.products() {
            let (mode, content) = (0o755, parcel.add_file(path)?);
            manifest
                .0
                .insert(self.shipped_as(path), Entry::File { mode, content });
        }
        self.files = Some(parcel.add_json(&manifest)?);
        Ok(())
    }

    /// Where a product, or a folder of them, is on this machine.
    pub(crate) fn product(&self, path: &Path, place: &Place) -> PathBuf {
        match self.files {
            Some(_) => place.products().join(self.shipped_as(path)),
            None => path.to_owned(),
        }
    }

    /// Where any path of the builder's is on this machine.
    fn locate(&self, path: &Path, place: &Place) -> PathBuf {
        match path.strip_prefix(&self.root) {
            Ok(inside) if !path.starts_with(&self.target) => {
                place.root.join(inside).components().collect()
            }
            _ => self.product(path, place),
        }
    }

    pub(crate) fn objects(&self, place: &Place) -> Vec<PathBuf> {
        let own = self
            .products()
            .filter(|path| path.starts_with(&self.target));
        own.map(|path| self.product(path, place)).collect()
    }

    /// A binary as its framework would start it, from `base`.
    pub(crate) fn program(&self, binary: &Binary, base: &Program, place: &Place) -> Program {
        let mut program = base.with([self.product(&binary.program, place)]);
        program.folder = match binary.folder.strip_prefix(&self.root) {
            Ok(inside) => place.root.join(inside).components().collect(),
            Err(_) => binary.folder.clone(),
        };
        binary
            .variables
            .iter()
            .for_each(|(name, value)| program.set(name, value));
        binary
            .paths
            .iter()
            .for_each(|(name, path)| program.set(name, self.locate(path, place)));
        for folder in &self.library_folders {
            program.prepend("LD_LIBRARY_PATH", &self.product(folder, place));
        }
        program
    }
}
