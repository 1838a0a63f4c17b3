//! The recipes, as they are shipped.

use crate::harness::Lab;

impl Lab {
    fn with_recipe(name: &str) -> Self {
        let lab = Self::without_hub();
        lab.shell(&format!(
            "cp '{}'/recipes/{name}/* .",
            env!("CARGO_MANIFEST_DIR")
        ))
        .finish()
        .exits(0);
        lab
    }
}

#[test]
#[ignore = "needs pip, and an index to install pytest from"]
fn a_virtualenv_is_built_once_and_reused() {
    let lab = Lab::with_recipe("virtualenv");
    lab.write("requirements.txt", "pytest\n");
    lab.write(
        "test_venv.py",
        "import os, sys\ndef test_venv():\n    assert sys.prefix.startswith(os.environ['TESTRIG_CACHE'])\n    \
         print(os.stat(sys.prefix + '/complete').st_mtime_ns, file=open(os.environ['TestLogsDir'] + '/built', 'w'))\n",
    );
    let [first, second] = [(); 2].map(|()| {
        lab.run("run testrig.toml --out out").exits(0);
        lab.read("out/artifacts/local-1/built")
    });
    assert!(first == second && first.len() > 10);
}
