//! A set of services, with the types of their messages.

use prost::Message;
use prost_reflect::DescriptorPool;
use prost_reflect::prost_types::FileDescriptorSet;
use protox::Compiler;
use protox::file::{
    ChainFileResolver, DescriptorSetFileResolver, File, FileResolver, GoogleFileResolver,
};

use crate::Method;

/// A copy is cheap.
#[derive(Clone, Debug)]
pub struct Schema(DescriptorPool);

struct Sources<F>(F);

impl<F: Fn(&str) -> Option<String>> FileResolver for Sources<F> {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let text = self.0(name).ok_or_else(|| protox::Error::file_not_found(name))?;
        File::from_source(name, &text)
    }
}

impl Schema {
    /// `read` gives the text of a file, by the name that an `import` has. Google's standard files are built in.
    pub fn compile(
        names: &[String],
        read: impl Fn(&str) -> Option<String> + 'static,
    ) -> Result<Self, String> {
        Self::link(names, Sources(read))
    }

    /// Reads a descriptor set, or several in a row.
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let set = FileDescriptorSet::decode(bytes).ok();
        let set = set.filter(|set| !set.file.is_empty());
        Self::of_set(set.ok_or("it is no descriptor set, as `protoc -o` writes one")?)
    }

    pub(crate) fn of_set(set: FileDescriptorSet) -> Result<Self, String> {
        let names = Vec::from_iter(set.file.iter().map(|file| file.name().to_owned()));
        Self::link(&names, DescriptorSetFileResolver::new(set))
    }

    fn link(names: &[String], own: impl FileResolver + 'static) -> Result<Self, String> {
        let mut files = ChainFileResolver::new();
        files.add(own);
        files.add(GoogleFileResolver::new());
        let mut compiler = Compiler::with_file_resolver(files);
        // Only this form of the error has the file and the line.
        (compiler.open_files(names)).map_err(|error| format!("{error:?}"))?;
        Ok(Self(compiler.descriptor_pool()))
    }

    /// The schema as a descriptor set, without comments.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Vec::from_iter(self.0.file_descriptor_protos().cloned());
        file.iter_mut().for_each(|one| one.source_code_info = None);
        FileDescriptorSet { file }.encode_to_vec()
    }

    pub fn methods(&self) -> Vec<Method> {
        let services = self.0.services();
        (services.flat_map(|service| Vec::from_iter(service.methods().map(Method)))).collect()
    }

    /// The method with a path such as `/shop.Shop/Get`.
    pub fn method(&self, path: &str) -> Option<Method> {
        let (service, name) = path.strip_prefix('/')?.split_once('/')?;
        let service = self.0.get_service_by_name(service)?;
        let found = service.methods().find(|one| one.name() == name);
        found.map(Method)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    const SHOP: &str = r#"syntax = "proto3"; package shop;
        import "google/protobuf/duration.proto"; import "item.proto";
        message Cart { repeated Item items = 1; Item gift = 2; google.protobuf.Duration age = 3; int64 id = 4; }
        service Shop { rpc Pay(Cart) returns (Cart); rpc Fill(stream Item) returns (Cart); }"#;
    const ITEM: &str = r#"syntax = "proto3"; package shop;
        message Item { string short_name = 1; Item spare = 2; optional bool is_new = 3; }"#;

    fn compile(item: &'static str) -> Result<Schema, String> {
        Schema::compile(&["shop.proto".to_owned()], move |name| match name {
            "shop.proto" => Some(SHOP.to_owned()),
            "item.proto" if !item.is_empty() => Some(item.to_owned()),
            _ => None,
        })
    }

    pub fn shop() -> Schema {
        compile(ITEM).unwrap()
    }

    #[test]
    fn a_schema_survives_as_a_descriptor_set_and_so_do_two_in_a_row() {
        let schema = Schema::decode(&shop().to_bytes().repeat(2)).unwrap();
        let paths = Vec::from_iter(schema.methods().iter().map(Method::path));
        assert_eq!(paths, ["/shop.Shop/Pay", "/shop.Shop/Fill"]);
        assert!(schema.method("/shop.Shop/pay").is_none());
        assert!(Schema::decode(SHOP.as_bytes()).is_err());
    }

    #[test]
    fn a_fault_names_its_file_and_its_line() {
        let [missing, broken] = ["", "syntax = \"proto3\";\nmessage {"].map(compile);
        assert!(missing.unwrap_err().starts_with("shop.proto:2:"));
        assert!(broken.unwrap_err().starts_with("item.proto:2:"));
    }
}
