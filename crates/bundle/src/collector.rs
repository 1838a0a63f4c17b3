//! Reads what a script asks for on the submitter, and records it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use testrig_files::text::{ReadError, read_bytes};
use testrig_k6::{Location, Module, Sources};
use testrig_protocol::units;

use crate::address::{self, Address, id_of, is_url, without_dots};
use crate::remote::RemoteModules;
use crate::syntax::compile;
use crate::{Bundle, LARGEST_BUNDLE};

/// The sources of a script on the submitter. Each file is read once.
pub struct Collector {
    /// The absolute path of the entry's folder.
    folder: PathBuf,
    state: Mutex<State>,
}

struct State {
    bundle: Bundle,
    remote: RemoteModules,
}

impl Collector {
    /// Copies of modules from URLs are kept in the folder `cache`, which is made when needed.
    pub fn new(entry: &Path, cache: &Path) -> Self {
        let entry = without_dots(&std::path::absolute(entry).unwrap_or_else(|_| entry.into()));
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        Self {
            folder: entry.parent().unwrap_or(&entry).to_owned(),
            state: Mutex::new(State {
                bundle: Bundle::new(name.into_owned()),
                remote: RemoteModules::new(cache),
            }),
        }
    }

    /// All that has been asked for so far.
    pub fn bundle(&self) -> Bundle {
        self.state().bundle.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn identify(&self, path: String, bundle: &mut Bundle) -> String {
        let id = id_of(&path, &self.folder);
        if id != path {
            bundle.index.aliases.insert(path, id.clone());
        }
        id
    }

    /// The error names the file by its id, since it travels.
    fn read(&self, id: &str, room: u64) -> Result<Vec<u8>, String> {
        let path = without_dots(&self.folder.join(id));
        read_bytes(&path, room).map_err(|error| match error {
            ReadError::Unreadable(_, why) if why.kind() == ErrorKind::NotFound => {
                self.explain_missing(id)
            }
            ReadError::Unreadable(_, why) if why.kind() == ErrorKind::IsADirectory => {
                format!("cannot read \"{id}\": it is a directory; name a file in it")
            }
            ReadError::Unreadable(_, why) => format!("cannot read \"{id}\": {why}"),
            _ => too_large(id),
        })
    }

    fn explain_missing(&self, id: &str) -> String {
        let stem = id.strip_suffix(".js").unwrap_or(id);
        let mut similar = [".js", ".ts"].into_iter().map(|end| format!("{stem}{end}"));
        let advice = match similar.find(|other| self.folder.join(other).is_file()) {
            Some(other) => format!("there is \"{other}\", which needs its whole name"),
            None => "a path starts in the folder of the file that names it".to_owned(),
        };
        format!("cannot read \"{id}\": no such file or directory; {advice}")
    }
}

fn too_large(id: &str) -> String {
    let limit = units::bytes(LARGEST_BUNDLE);
    format!("with \"{id}\", the script and its files are larger than {limit}; use less data")
}

impl Sources for Collector {
    fn entry(&self) -> String {
        self.state().bundle.entry()
    }

    fn resolve(&self, specifier: &str, importer: &str) -> Result<String, String> {
        let state = &mut *self.state();
        Ok(match address::of_import(specifier, importer)? {
            Address::Path(path) => self.identify(path, &mut state.bundle),
            Address::Url(target) => {
                state.remote.note_login(&target);
                target.url().to_string()
            }
        })
    }

    fn module(&self, id: &str) -> Result<Arc<Module>, String> {
        let State { bundle, remote } = &mut *self.state();
        if !bundle.index.modules.contains_key(id) {
            let room = bundle.room();
            let source = match is_url(id) {
                true => remote.load(id),
                false => self.read(id, room).and_then(|bytes| compile(id, &bytes)),
            };
            let source = source.and_then(|source| match source.module.code.len() as u64 {
                size if size > room => Err(too_large(id)),
                _ => Ok(source),
            });
            bundle.index.modules.insert(id.to_owned(), source);
        }
        bundle.module(id)
    }

    fn open(&self, path: &str, importer: &str) -> Result<Bytes, String> {
        let bundle = &mut self.state().bundle;
        let id = self.identify(address::of_open(path, importer)?, bundle);
        if !bundle.files.contains_key(&id) {
            let content = self.read(&id, bundle.room()).map(Bytes::from);
            bundle.files.insert(id, content);
        }
        bundle.open(path, importer)
    }

    fn locate(&self, id: &str, line: u32, column: u32) -> Option<Location> {
        self.state().bundle.locate(id, line, column)
    }
}
