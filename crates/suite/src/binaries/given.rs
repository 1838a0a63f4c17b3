//! A test binary that the command names, so that there is nothing to build.

use std::path::Path;

use testrig_files::about;

use super::{Binary, Built};
use crate::{Fault, Place, ask};

impl Built {
    pub(crate) fn given(program: &str, place: &Place) -> Result<Self, Fault> {
        let path = place.base.folder.join(program);
        let program = path.canonicalize().map_err(about(&path))?;
        Ok(Self {
            target: program.parent().unwrap_or(&program).to_owned(),
            binaries: vec![Binary {
                program,
                folder: place.base.folder.clone(),
                ..Binary::default()
            }],
            ..Self::default()
        })
    }

    /// Adds the shared libraries that the binary loads from its project, or from beside itself.
    pub(crate) async fn add_own_libraries(&mut self, place: &Place) {
        let ldd = place.base.with(["ldd"]).with([&self.binaries[0].program]);
        for line in ask("ldd", &ldd).await.unwrap_or_default().lines() {
            let found = line.split_once(" => ").and_then(|(_, rest)| {
                let path = Path::new(rest.rsplit_once(" (")?.0);
                Some((path.parent()?.canonicalize().ok()?, path.file_name()?))
            });
            if let Some((folder, name)) = found
                && (folder.starts_with(&place.root) || folder.starts_with(&self.target))
            {
                self.companions.push(folder.join(name));
                if !self.library_folders.contains(&folder) {
                    self.library_folders.push(folder);
                }
            }
        }
    }
}
