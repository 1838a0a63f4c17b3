//! The schema of a load's gRPC steps, from the files that its plan names.

use std::path::{Path, PathBuf};

use testrig_files::text::{read, read_bytes};
use testrig_plan::{Invalid, Load, Payload, Protocol, Step, suggest};
use testrig_protobuf::{Method, Schema};

use crate::attachment::Attachments;

const LARGEST: u64 = 64 << 20;

#[derive(Debug, Default)]
pub struct Protos {
    /// `.proto` files and descriptor sets.
    pub files: Vec<PathBuf>,
    pub import_paths: Vec<PathBuf>,
}

impl Protos {
    /// Adds the schema to the load, whose steps must fit it. Without files, workers ask the server.
    pub(crate) fn add_to(&self, load: &mut Load, files: &mut Attachments) -> Result<(), Invalid> {
        if self.files.is_empty() {
            return Ok(());
        }
        let scenarios = [&load.setup, &load.scenarios, &load.teardown];
        let steps = scenarios.into_iter().flatten().flat_map(|one| &one.steps);
        let calls = Vec::from_iter(steps.filter(|step| step.protocol() == Protocol::Grpc));
        if calls.is_empty() {
            let advice =
                "use a URL such as grpc://127.0.0.1:50051/shop.Shop/Get, or leave the file out";
            return Err(Invalid::new(
                "this load has a .proto file, and no gRPC step",
                advice,
            ));
        }
        let sets = self.files.iter().map(|path| self.read(path));
        let schema = Schema::decode(&Result::<Vec<_>, _>::from_iter(sets)?.concat());
        let schema = schema.map_err(|why| Invalid::new(why, "give each service's files once"))?;
        calls.into_iter().try_for_each(|step| vet(step, &schema))?;
        load.http.schema = Some(files.add(schema.to_bytes()));
        Ok(())
    }

    /// Gives a file as a descriptor set. Imports are sought in the import paths, and then from its folder upwards.
    fn read(&self, path: &Path) -> Result<Vec<u8>, Invalid> {
        let fault = |advice| move |why| Invalid::new(format!("{}: {why}", path.display()), advice);
        if !(path.extension()).is_some_and(|ending| ending.eq_ignore_ascii_case("proto")) {
            let bytes = read_bytes(path, LARGEST)?;
            Schema::decode(&bytes).map_err(fault(
                "make it with --include_imports, or name a .proto file",
            ))?;
            return Ok(bytes);
        }
        read(path, LARGEST)?;
        let whole = crate::source::whole(path)?;
        let given = self
            .import_paths
            .iter()
            .map(|path| crate::source::whole(path));
        let mut folders = Result::<Vec<_>, _>::from_iter(given)?;
        folders.extend(whole.ancestors().skip(1).map(Path::to_owned));
        let name = folders.iter().find_map(|one| whole.strip_prefix(one).ok());
        let name = name.unwrap_or(path).display().to_string();
        let find = move |name: &str| {
            folders
                .iter()
                .find_map(|one| read(&one.join(name), LARGEST).ok())
        };
        let schema = Schema::compile(&[name], find);
        let advice = "mend it, or name the folder of its imports with --import-path";
        Ok(schema.map_err(fault(advice))?.to_bytes())
    }
}

fn vet(step: &Step, schema: &Schema) -> Result<(), Invalid> {
    let path = step.path.as_str();
    let method = schema.method(path).ok_or_else(|| {
        let known = Vec::from_iter(schema.methods().iter().map(Method::path));
        let advice = suggest(path, &Vec::from_iter(known.iter().map(String::as_str)));
        Invalid::new(format!("the schema has no method {path}"), advice)
    })?;
    match &step.payload {
        Payload::Text(body) if body.terms().next().is_none() => {
            let fault = |why| format!("the body for {path} cannot be sent: {why}");
            let messages = method.encode_all(body.as_str().as_bytes());
            messages.map(drop).map_err(|why| {
                Invalid::new(
                    fault(why),
                    "write it as JSON, with the fields that the schema has",
                )
            })
        }
        _ => Ok(()),
    }
}
