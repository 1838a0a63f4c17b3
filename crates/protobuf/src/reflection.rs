//! Gathers a schema from a server's reflection, one question at a time.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;
use prost_reflect::prost_types::{FileDescriptorProto, FileDescriptorSet};
use protox::file::{FileResolver, GoogleFileResolver};

use crate::Schema;

const MOST_QUESTIONS: usize = 2_000;
const MOST_BYTES: usize = 64 << 20;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Message)]
struct Question {
    #[prost(string, optional, tag = 3)]
    file: Option<String>,
    #[prost(string, optional, tag = 4)]
    symbol: Option<String>,
    #[prost(string, optional, tag = 7)]
    services: Option<String>,
}

#[derive(Message)]
struct Answer {
    #[prost(message, optional, tag = 4)]
    files: Option<Files>,
    #[prost(message, optional, tag = 6)]
    services: Option<Services>,
}

#[derive(Message)]
struct Files {
    #[prost(message, repeated, tag = 1)]
    all: Vec<FileDescriptorProto>,
}

#[derive(Message)]
struct Services {
    #[prost(message, repeated, tag = 1)]
    all: Vec<Service>,
}

#[derive(Message)]
struct Service {
    #[prost(string, tag = 1)]
    name: String,
}

pub struct Reflection {
    open: Vec<Question>,
    known: BTreeSet<Question>,
    files: BTreeMap<String, FileDescriptorProto>,
    bytes: usize,
}

impl Reflection {
    /// The methods to ask, of which a server has at least one. Their messages are the same.
    pub const PATHS: [&str; 2] = [
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
    ];

    /// Asks for one service, or else for all.
    pub fn new(service: Option<&str>) -> Self {
        let first = Question {
            symbol: service.map(str::to_owned),
            services: service.is_none().then(String::new),
            file: None,
        };
        Self {
            open: vec![first],
            known: BTreeSet::new(),
            files: BTreeMap::new(),
            bytes: 0,
        }
    }

    pub fn next_question(&mut self) -> Option<Vec<u8>> {
        let is_needed = |one: &Question| one.file.iter().all(|name| !self.files.contains_key(name));
        let mut open = std::iter::from_fn(|| self.open.pop());
        open.find(is_needed).map(|one| one.encode_to_vec())
    }

    /// An answer that names an error adds nothing. What then lacks shows in the schema.
    pub fn take(&mut self, answer: &[u8]) -> Result<(), String> {
        self.bytes += answer.len();
        let answer =
            Answer::decode(answer).map_err(|why| format!("its answer is damaged: {why}"))?;
        let services = answer
            .services
            .into_iter()
            .flat_map(|services| services.all);
        let mut asked = Vec::from_iter(services.map(|service| Question {
            symbol: Some(service.name),
            ..Question::default()
        }));
        for file in answer.files.into_iter().flat_map(|files| files.all) {
            let is_standard = |name: &&String| GoogleFileResolver::new().open_file(name).is_ok();
            let imports = file.dependency.iter().filter(|name| !is_standard(name));
            asked.extend(imports.map(|name| Question {
                file: Some(name.clone()),
                ..Question::default()
            }));
            self.files.insert(file.name().to_owned(), file);
        }
        asked.retain(|one| self.known.insert(one.clone()));
        self.open.append(&mut asked);
        match self.known.len() > MOST_QUESTIONS || self.bytes > MOST_BYTES {
            true => Err(format!(
                "it has over {MOST_QUESTIONS} files, or over 64 MiB"
            )),
            false => Ok(()),
        }
    }

    pub fn finish(self) -> Result<Schema, String> {
        let file = self.files.into_values().collect();
        Schema::of_set(FileDescriptorSet { file })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::tests::shop;

    #[test]
    fn a_server_that_sends_one_file_at_a_time_is_asked_for_the_imports() {
        let files = FileDescriptorSet::decode(&*shop().to_bytes()).unwrap().file;
        let (mut reflection, mut asked) = (Reflection::new(Some("shop.Shop")), Vec::new());
        while let Some(question) = reflection.next_question() {
            let name = Question::decode(&*question).unwrap().file;
            asked.push(name.unwrap_or("shop.proto".to_owned()));
            let all = files
                .iter()
                .filter(|file| file.name.as_ref() == asked.last());
            let answer = Answer {
                files: Some(Files {
                    all: all.cloned().collect(),
                }),
                services: None,
            };
            reflection.take(&answer.encode_to_vec()).unwrap();
        }
        assert_eq!(asked, ["shop.proto", "item.proto"]);
        assert_eq!(reflection.finish().unwrap().methods().len(), 2);
    }
}
