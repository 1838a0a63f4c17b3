//! `mvn test` and JUnit's console launcher.

use std::fs;

use anyhow::{Context, Result};
use quick_xml::events::Event;
use quick_xml::{Reader, XmlVersion};

use super::native::{Framework, Native, Results};
use super::suite::{Source, Suite};

#[rustfmt::skip]
pub const SUITES: &[Suite] = &[
    CODEC,
    Suite::new(Source::DebianDsc, ["libcommons-lang3-java", "3.12.0"], CONSOLE,
        "java --add-opens=java.base/java.lang=ALL-UNNAMED --add-opens=java.base/java.util=ALL-UNNAMED -jar /usr/share/java/junit-platform-console-standalone.jar -cp classes -p org.apache.commons.lang3.builder")
        .prepare(&[COMPILE_LANG]),
];

#[rustfmt::skip]
pub const CODEC: Suite =
    Suite::new(Source::DebianDsc, ["libcommons-codec-java", "1.15"], MAVEN, "mvn -o -Dmaven.repo.local=.m2 test -DforkCount=2")
        .prepare(&[WRITE_POM, LINK_REPOSITORY, "printf '\\n.m2\\ntarget\\n' >>.gitignore", "mvn -o -Dmaven.repo.local=.m2 test-compile"])
        .setup(LINK_REPOSITORY);

const WRITE_POM: &str = concat!("cat >pom.xml <<'END'\n", include_str!("pom.xml"), "END");
const LINK_REPOSITORY: &str = "cp -rs /usr/share/maven-repo .m2";
const COMPILE_LANG: &str = "javac -nowarn -proc:none -encoding ISO-8859-1 -d classes \
    -cp /usr/share/java/junit-platform-console-standalone.jar -sourcepath src/main/java:src/test/java \
    src/test/java/org/apache/commons/lang3/builder/*.java";

const MAVEN: Framework = Framework::new(|native| reports(native, &[], "target/surefire-reports"));
const CONSOLE: Framework =
    Framework::new(|native| reports(native, &["--reports-dir=reports"], "reports"));

fn reports(native: &mut Native, flags: &[&str], folder: &str) -> Result<Results> {
    let printed = native.run(flags)?;
    let files = fs::read_dir(native.folder.join(folder))
        .with_context(|| format!("no report: {}{}", printed.stdout, printed.stderr))?;
    let mut results = Results::new();
    for file in files {
        let path = file?.path();
        if path.extension().is_some_and(|ending| ending == "xml") {
            results.extend(of_xml(&String::from_utf8_lossy(&fs::read(path)?))?);
        }
    }
    Ok(results)
}

fn of_xml(xml: &str) -> Result<Results> {
    let (mut reader, mut results) = (Reader::from_str(xml), Results::new());
    loop {
        let element = match reader.read_event()? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return Ok(results),
            _ => continue,
        };
        let attribute = |name: &str| -> Result<String> {
            let found = element.try_get_attribute(name)?;
            let found = found.with_context(|| format!("a testcase has no {name}"))?;
            Ok(found.normalized_value(XmlVersion::Implicit1_0)?.into())
        };
        match (element.name().as_ref(), results.last_mut()) {
            (b"testcase", _) => {
                let class = attribute("classname")?.replace('$', "::");
                let name = attribute("name")?.replace("()", "");
                results.push((format!("{class}::{name}"), "passed".to_owned()));
            }
            (b"failure" | b"error", Some((_, outcome))) => "failed".clone_into(outcome),
            (b"skipped", Some((_, outcome))) => "skipped".clone_into(outcome),
            _ => {}
        }
    }
}
