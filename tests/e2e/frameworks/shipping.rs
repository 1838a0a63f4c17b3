//! Binaries on an agent that cannot see the builder's folder, with a toolchain and without.

use crate::harness::{Lab, Process};

/// In its mount namespace, nothing is in the folder `shop`. Without a `toolchain`, none can be found.
fn worker_apart(lab: &Lab, toolchain: bool) -> Process {
    lab.write("bin/cargo", "#!/bin/sh\nexit 127");
    lab.write("bin/go", "#!/bin/sh\nexit 127");
    let path = if toolchain { "$PATH" } else { "$PWD/bin:$PATH" };
    lab.write(
        "apart.sh",
        format!("chmod +x bin/* && mount -t tmpfs none shop && PATH={path} exec \"$@\""),
    );
    let worker = lab.start_under("unshare --mount sh apart.sh", "worker --name a");
    worker.await_text("joined");
    worker
}

fn write_crate(lab: &Lab, build: &str, test: &str) {
    lab.write(
        "shop/Cargo.toml",
        "[package]\nname = 'shop'\nedition = '2024'\n[workspace]",
    );
    lab.write("shop/.gitignore", "target\nlibs");
    lab.write("shop/build.rs", format!("fn main() {{ {build} }}"));
    lab.write("shop/src/main.rs", "fn main() { print!(\"open\") }");
    lab.write("shop/tests/cli.rs", format!("#[test] fn it() {{ {test} }}"));
    lab.write("shop/plan.toml", "[tests]\ncommand = 'cargo test'");
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_paths_that_cargo_fixes_at_compile_time_work() {
    for toolchain in [true, false] {
        let lab = Lab::with_hub("");
        lab.write("shop/prices.txt", "7");
        write_crate(
            &lab,
            r#"std::fs::write(std::env::var("OUT_DIR").unwrap() + "/made", "8").unwrap()"#,
            r#"assert_eq!(std::process::Command::new(env!("CARGO_BIN_EXE_shop")).output().unwrap().stdout, b"open");
            assert_eq!(std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/prices.txt")).unwrap(), b"7");
            assert_eq!(std::fs::read(concat!(env!("OUT_DIR"), "/made")).unwrap(), b"8");
            assert!(std::path::Path::new("target/debug/shop").exists());
            std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/a"), "").unwrap()"#,
        );
        let _worker = worker_apart(&lab, toolchain);
        lab.run("run shop/plan.toml").exits(0).says("1 passed");
        assert_eq!(lab.path("workers/a/cache/cargo-target").exists(), toolchain);
    }
}

#[test]
#[ignore = "needs root and go"]
fn in_namespaces_a_go_test_finds_its_own_source() {
    for toolchain in [true, false] {
        let lab = Lab::with_hub("");
        lab.write("shop/go.mod", "module shop\n\ngo 1.19\n");
        let test = "_, file, _, _ := runtime.Caller(0); if _, err := os.Stat(file); err != nil { t.Fatal(err) }";
        lab.write("shop/a_test.go", format!("package a\nimport (\"os\"; \"runtime\"; \"testing\")\nfunc TestA(t *testing.T) {{ {test} }}"));
        lab.write("shop/plan.toml", "[tests]\ncommand = 'go test'");
        let _worker = worker_apart(&lab, toolchain);
        lab.run("run shop/plan.toml").exits(0).says("1 passed");
    }
}

#[test]
fn an_agent_that_lacks_the_builders_library_builds_against_its_own() {
    let mut lab = Lab::with_hub("");
    lab.write("price.c", "int price(void) { return 7; }");
    let library = |version| {
        format!(
            "mkdir v{version} && cc -shared -fPIC price.c -Wl,-soname,libprice.so.{version} -o v{version}/libprice.so.{version} && ln -s libprice.so.{version} v{version}/libprice.so"
        )
    };
    lab.shell(&format!("{} && {}", library(1), library(2)))
        .finish()
        .exits(0);
    let with = |lab: &Lab, version| {
        ["LIBRARY_PATH", "LD_LIBRARY_PATH"]
            .map(|name| (name, lab.path(version).display().to_string()))
            .to_vec()
    };
    lab.environment = with(&lab, "v2");
    let _worker = lab.worker("a", "");
    lab.environment = with(&lab, "v1");
    write_crate(
        &lab,
        "",
        r#"#[link(name = "price")] unsafe extern "C" { safe fn price() -> i32; } assert_eq!(price(), 7)"#,
    );
    lab.run("run shop/plan.toml").exits(0).says("1 passed");
}
