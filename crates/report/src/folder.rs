//! The folder that `--out` names.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::Serialize;
use testrig_os::files;
use testrig_protocol::view::RunView;

/// What `result.json` holds.
#[derive(Serialize)]
pub struct ResultFile<'a> {
    schema: u32,
    #[serde(flatten)]
    run: &'a RunView,
}

impl<'a> From<&'a RunView> for ResultFile<'a> {
    fn from(run: &'a RunView) -> Self {
        Self { schema: 1, run }
    }
}

pub struct Folder {
    result: PathBuf,
}

impl Folder {
    /// Shows that the folder can be written to, before a run is spent on it. An earlier result in
    /// it is removed, so that it cannot be taken for that of a run which leaves none.
    pub fn prepare(path: &Path) -> io::Result<Self> {
        let result = path.join("result.json");
        fs::create_dir_all(path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => ErrorKind::NotADirectory.into(),
            _ => error,
        })?;
        fs::File::create(&result)?;
        fs::remove_file(&result)?;
        Ok(Self { result })
    }

    pub fn write(&self, run: &RunView) -> io::Result<()> {
        let mut json = serde_json::to_vec_pretty(&ResultFile::from(run))?;
        json.push(b'\n');
        files::write_whole(&self.result, &json)
    }
}
