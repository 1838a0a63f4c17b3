//! What a script has asked for, and its form as bytes.
//!
//! The bytes are a line that names the format, a line of JSON with the modules and the sizes of the
//! opened files, and then those files as they are.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use testrig_k6::{Location, Module, Sources};

use crate::address::{self, Address, is_url};
use crate::source::{Source, find_word};

/// The most bytes that the modules and the opened files of a script may have together.
pub const LARGEST_BUNDLE: u64 = 500_000_000;
const FORMAT: &[u8] = b"testrig bundle 1\n";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the script's bundle is damaged, or comes from another version of testrig")]
pub struct DamagedBundle;

/// The answers for each id. A script may catch a refusal, so a worker has to repeat it.
type Answers<T> = BTreeMap<String, Result<T, String>>;

/// The sources of a script on a worker.
#[derive(Clone, Debug)]
pub struct Bundle {
    pub(crate) index: Index,
    pub(crate) files: Answers<Bytes>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Index {
    entry: String,
    pub modules: Answers<Source>,
    /// The ids of paths that only the submitter can shorten, such as absolute ones.
    pub aliases: BTreeMap<String, String>,
}

impl Bundle {
    pub(crate) fn new(entry: String) -> Self {
        Self {
            index: Index {
                entry,
                ..Index::default()
            },
            files: Answers::new(),
        }
    }

    /// The same files give the same bytes, wherever they lie and in whatever order they were read.
    pub fn to_bytes(&self) -> Vec<u8> {
        let files = self.files.iter();
        let sizes =
            BTreeMap::from_iter(files.map(|(id, file)| (id, file.as_ref().map(Bytes::len))));
        let mut bytes = FORMAT.to_vec();
        serde_json::to_writer(&mut bytes, &(&self.index, sizes)).expect("all keys are strings");
        bytes.push(b'\n');
        for file in self.files.values().flatten() {
            bytes.extend_from_slice(file);
        }
        bytes
    }

    /// The opened files stay in `bytes`, and are not copied.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Result<Self, DamagedBundle> {
        let bytes: Bytes = bytes.into();
        let body = bytes.strip_prefix(FORMAT).ok_or(DamagedBundle)?;
        let end = body.iter().position(|&byte| byte == b'\n');
        let (head, rest) = body.split_at(end.ok_or(DamagedBundle)? + 1);
        let (index, sizes): (Index, Answers<usize>) =
            serde_json::from_slice(head).or(Err(DamagedBundle))?;
        let (mut rest, mut files) = (bytes.slice_ref(rest), Answers::new());
        for (id, size) in sizes {
            if size.as_ref().is_ok_and(|&size| size > rest.len()) {
                return Err(DamagedBundle);
            }
            files.insert(id, size.map(|size| rest.split_to(size)));
        }
        match rest.is_empty() {
            true => Ok(Self { index, files }),
            false => Err(DamagedBundle),
        }
    }

    /// Whether any module, from a URL too, has this whole word outside of its comments.
    pub fn mentions(&self, word: &str) -> bool {
        self.sources()
            .any(|(id, source)| source.find(id, word).is_some())
    }

    /// The first place outside of comments where the user has written this whole word: in the
    /// entry, in another local module, or in a JSON file that the script opens.
    pub fn find(&self, word: &str) -> Option<Location> {
        let mut own = Vec::from_iter(self.sources().filter(|(id, _)| !is_url(id)));
        own.sort_by_key(|(id, _)| **id != self.index.entry);
        let in_module = own.iter().find_map(|(id, source)| source.find(id, word));
        in_module.or_else(|| {
            let mut json = self.files.iter().filter(|(id, _)| id.ends_with(".json"));
            json.find_map(|(id, file)| {
                find_word(id, str::from_utf8(file.as_ref().ok()?).ok()?, word, &[])
            })
        })
    }

    /// The URLs in the user's own modules, without comments and imports.
    pub fn written_urls(&self) -> impl Iterator<Item = &str> {
        let own = self.sources().filter(|(id, _)| !is_url(id));
        let urls = own.flat_map(|(_, source)| source.urls());
        urls.filter(|url| !self.index.modules.contains_key(*url))
    }

    fn sources(&self) -> impl Iterator<Item = (&String, &Source)> {
        let all = self.index.modules.iter();
        all.filter_map(|(id, source)| Some((id, source.as_ref().ok()?)))
    }

    /// How many bytes may still be added.
    pub(crate) fn room(&self) -> u64 {
        let modules = self.sources().map(|(_, source)| source.module.code.len());
        let files = self.files.values().flatten().map(Bytes::len);
        LARGEST_BUNDLE.saturating_sub(modules.chain(files).sum::<usize>() as u64)
    }

    fn identify(&self, path: String) -> String {
        self.index.aliases.get(&path).cloned().unwrap_or(path)
    }
}

impl Sources for Bundle {
    fn entry(&self) -> String {
        self.index.entry.clone()
    }

    fn resolve(&self, specifier: &str, importer: &str) -> Result<String, String> {
        Ok(match address::of_import(specifier, importer)? {
            Address::Path(path) => self.identify(path),
            Address::Url(target) => target.url().to_string(),
        })
    }

    fn module(&self, id: &str) -> Result<Arc<Module>, String> {
        match self.index.modules.get(id) {
            Some(Ok(source)) => Ok(source.module.clone()),
            Some(Err(refusal)) => Err(refusal.clone()),
            None => Err(format!(
                "the module \"{id}\" was not loaded during initialization (__VU==0), so it was not shipped; load it for all users"
            )),
        }
    }

    fn open(&self, path: &str, importer: &str) -> Result<Bytes, String> {
        let id = self.identify(address::of_open(path, importer)?);
        self.files.get(&id).cloned().unwrap_or_else(|| {
            Err(format!(
                "\"{id}\" was not opened during initialization (__VU==0), so it was not shipped; open it for all users, and choose afterwards"
            ))
        })
    }

    fn locate(&self, id: &str, line: u32, column: u32) -> Option<Location> {
        let source = self.index.modules.get(id)?.as_ref().ok()?;
        source.locate(id, line, column)
    }
}
