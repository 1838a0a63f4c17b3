//! The table of k6's own modules.

use rquickjs::{Ctx, Object, Result};

use crate::api;
use crate::http::streams;

/// Makes a module's object for one user. It is the default export, and its properties are the named ones.
pub type Builtin = for<'js> fn(&Ctx<'js>) -> Result<Object<'js>>;

const BUILTINS: &[(&str, Builtin)] = &[
    ("k6", api::root::module),
    ("k6/crypto", api::crypto::module),
    ("k6/data", api::data::module),
    ("k6/encoding", api::encoding::module),
    ("k6/execution", api::execution::module),
    ("k6/experimental/websockets", streams::websockets::module),
    ("k6/html", crate::html::module),
    ("k6/http", crate::http::module),
    ("k6/metrics", api::metrics::module),
    ("k6/net/grpc", streams::grpc::module),
    ("k6/timers", api::timers::module),
    ("k6/websockets", streams::websockets::module),
    ("k6/ws", streams::ws::module),
    ("k6/x/sse", streams::sse::module),
];

pub fn is_builtin(specifier: &str) -> bool {
    specifier == "k6" || specifier.starts_with("k6/")
}

pub fn get(name: &str) -> Option<Builtin> {
    BUILTINS.iter().find(|one| one.0 == name).map(|one| one.1)
}

/// The error tells a script's author why a module is missing.
pub fn find(name: &str) -> std::result::Result<Builtin, String> {
    if let Some(builtin) = get(name) {
        return Ok(builtin);
    }
    let reason = if name.ends_with("/browser") {
        "testrig drives no browser".to_owned()
    } else if name.starts_with("k6/x/") {
        "of k6's extensions, testrig has only k6/x/sse".to_owned()
    } else if name == "k6/experimental/webcrypto" {
        "remove the import, and use the global `crypto`".to_owned()
    } else if name == "k6/secrets" {
        "pass a secret with -e, and read it from __ENV".to_owned()
    } else {
        let names = Vec::from_iter(BUILTINS.iter().map(|one| one.0));
        format!("testrig has {}", names.join(", "))
    };
    Err(format!("the module `{name}` is not supported: {reason}"))
}
