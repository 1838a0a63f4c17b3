//! `import.meta`.

use rquickjs::function::Opt;
use rquickjs::{Ctx, Object, Result, Value};
use url::Url;

use crate::values::{given_text, set_function, throw};

pub fn set_resolve<'js>(meta: &Object<'js>, id: String) -> Result<()> {
    set_function(
        meta,
        "resolve",
        move |ctx: Ctx<'js>, specifier: Opt<Value<'js>>| {
            let specifier = given_text(specifier)?;
            let url = url_of(&specifier, &id);
            url.map_err(|error| throw(&ctx, format!("cannot resolve `{specifier}`: {error}")))
        },
    )
}

/// A worker does not know the script's folder, so `file://./` stands for it.
fn url_of(specifier: &str, importer: &str) -> std::result::Result<String, url::ParseError> {
    if [specifier, importer]
        .iter()
        .any(|one| one.starts_with('/') || one.contains("://"))
    {
        return Ok(Url::parse("file:///")?
            .join(importer)?
            .join(specifier)?
            .into());
    }
    let mut names = Vec::new();
    let folder = importer.rsplit_once('/').map_or("", |parts| parts.0);
    for name in folder.split('/').chain(specifier.split('/')) {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|&last| last != "..") => _ = names.pop(),
            _ => names.push(name),
        }
    }
    Ok(format!("file://./{}", names.join("/")))
}

#[test]
fn a_resolved_path_starts_in_the_scripts_folder() {
    for (specifier, importer, url) in [
        ("./a/../b.csv", "main.js", "file://./b.csv"),
        ("../../b.csv", "lib/read.js", "file://./../b.csv"),
        ("/data/b.csv", "lib/read.js", "file:///data/b.csv"),
        (
            "./b.js",
            "https://lib.test/1/a.js",
            "https://lib.test/1/b.js",
        ),
    ] {
        assert_eq!(url_of(specifier, importer).unwrap(), url);
    }
}
