//! The workspace's crates keep to their layers. Dependencies of tests are exempt.

use std::collections::BTreeMap;
use std::process::Command;

use cargo_metadata::{DependencyKind, MetadataCommand};

/// A crate may depend on its own layer and on those after it.
const LAYERS: [(&str, &[&str]); 6] = [
    (
        "programs",
        &[
            "testrig", "cli", "hub", "worker", "tui", "demo", "bench", "fuzz",
        ],
    ),
    ("services", &["store", "client", "submit", "report"]),
    (
        "workloads",
        &[
            "journey",
            "workloads",
            "k6",
            "bundle",
            "replay",
            "suite",
            "model",
            "executor",
        ],
    ),
    ("engines", &["load", "http", "controller", "compare"]),
    (
        "data",
        &["plan", "planfile", "protobuf", "protocol", "metrics"],
    ),
    ("base", &["os", "net", "tls", "files", "secrets"]),
];

/// A crate must not depend on any of the crates beside it, although the layers may allow that.
const FORBIDDEN: [(&str, &[&str]); 7] = [
    ("protocol", &["planfile"]),
    ("controller", &["planfile"]),
    ("compare", &["planfile"]),
    ("store", &["planfile"]),
    ("worker", &["planfile"]),
    ("http", &["planfile"]),
    ("load", &["planfile", "http"]),
];

/// Each crate of the workspace with those that it depends on, named without `testrig-`.
fn dependencies() -> BTreeMap<String, Vec<String>> {
    let metadata = MetadataCommand::new().no_deps().exec().unwrap();
    let short = |name: &str| name.trim_start_matches("testrig-").to_owned();
    let each = metadata.packages.iter().map(|package| {
        let all = package.dependencies.iter();
        let own = all.filter(|one| one.path.is_some() && one.kind != DependencyKind::Development);
        (
            short(&package.name),
            own.map(|one| short(&one.name)).collect(),
        )
    });
    each.collect()
}

fn layer_of(name: &str) -> usize {
    let layer = LAYERS.iter().position(|(_, crates)| crates.contains(&name));
    layer.unwrap_or_else(|| panic!("add the crate `{name}` to LAYERS"))
}

#[test]
fn each_crate_depends_only_on_its_own_layer_and_those_below() {
    let mut wrong = Vec::new();
    for (name, dependencies) in dependencies() {
        let layer = layer_of(&name);
        for dependency in dependencies {
            let (from, to) = (name.as_str(), dependency.as_str());
            let is_forbidden =
                |(own, others): &(&str, &[&str])| *own == from && others.contains(&to);
            if layer_of(to) < layer || FORBIDDEN.iter().any(is_forbidden) {
                let [above, below] = [from, to].map(|name| LAYERS[layer_of(name)].0);
                wrong.push(format!("{from} ({above}) depends on {to} ({below})"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_protocol_needs_neither_the_reader_of_plans_nor_tls() {
    // `cargo metadata` would download the crates of every platform to resolve this.
    let arguments = "tree --frozen --package testrig-protocol --edges normal --prefix none";
    let output = Command::new(env!("CARGO"))
        .args(arguments.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let tree = String::from_utf8(output.stdout).unwrap();
    let reached = Vec::from_iter(tree.lines().filter_map(|line| line.split(' ').next()));
    assert!(reached.contains(&"testrig-plan"), "{tree}");
    for name in ["miette", "toml", "csv", "rustls"] {
        assert!(!reached.contains(&name), "protocol reaches {name}:\n{tree}");
    }
}
