//! The Java workloads inside the binary. They are sources, so that building Tenure needs no JDK.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::plan::Workload;

macro_rules! sources {
    ($($class:literal),*) => { [$(($class, include_str!(concat!("../../workloads/", $class, ".java")))),*] };
}

const SOURCES: &[(&str, &str)] = &sources![
    "CacheChurn",
    "Clojure",
    "Corners",
    "Footprint",
    "FullCollection",
    "Groovy",
    "H2",
    "Harness",
    "JRuby",
    "Javac",
    "Jython",
    "Ledger",
    "Locking",
    "Lucene",
    "RequestLatency",
    "Rhino",
    "Sources",
    "Startup",
    "Tomcat",
    "TreeChurn",
    "Words",
    "Xalan"
];

/// Each workload's class, its heap in MiB, and the jars that it needs, as Debian names them.
const WORKLOADS: &[(&str, u64, &[&str])] = &[
    ("TreeChurn", 256, &[]),
    ("CacheChurn", 384, &[]),
    ("Locking", 64, &[]),
    ("Javac", 128, &[]),
    ("RequestLatency", 768, &[]),
    ("FullCollection", 1024, &[]),
    ("Footprint", 64, &[]),
    ("Startup", 64, &[]),
    ("Corners", 512, &[]),
    ("H2", 96, &["h2.jar"]),
    ("Lucene", 64, &["lucene-core-8.7.0.jar"]),
    ("Xalan", 64, &["xalan2.jar", "serializer.jar"]),
    ("Jython", 128, &["jython.jar"]),
    ("Clojure", 96, &["clojure.jar"]),
    ("Groovy", 128, &["groovy-all.jar"]),
    ("JRuby", 128, &["../jruby/lib/jruby.jar"]),
    ("Rhino", 64, &["js.jar"]),
    (
        "Tomcat",
        64,
        &[
            "tomcat10-annotations-api.jar",
            "tomcat10-api.jar",
            "tomcat10-catalina.jar",
            "tomcat10-coyote.jar",
            "tomcat10-jaspic-api.jar",
            "tomcat10-jni.jar",
            "tomcat10-juli.jar",
            "tomcat10-servlet-api.jar",
            "tomcat10-util.jar",
            "tomcat10-util-scan.jar",
        ],
    ),
];

/// The embedded workload whose main class is `class`.
pub fn workload(class: &str) -> Result<Workload> {
    let Some(&(_, heap, jars)) = WORKLOADS.iter().find(|(name, ..)| *name == class) else {
        let names: Vec<&str> = WORKLOADS.iter().map(|&(name, ..)| name).collect();
        bail!("`{class}` is not an embedded workload ({}); for your own, give `main` or `jar`", names.join(", "));
    };
    let iterates = SOURCES.iter().any(|(name, text)| *name == class && text.contains("Harness.run("));
    Ok(Workload {
        name: class.to_owned(),
        embedded: Some(class.to_owned()),
        classpath: jars.iter().map(|jar| format!("/usr/share/java/{jar}")).collect(),
        launch: vec![class.to_owned()],
        timing: iterates.then(|| r"^iteration took (\S+) ms$".to_owned()),
        heap: Some(heap),
        ..Workload::default()
    })
}

/// Compiles the embedded ones among `workloads` into the folder `classes`, unless it exists. Their
/// class paths are relative to `folder`.
pub fn compile(workloads: &[Workload], jdk: &Path, folder: &Path, classes: &Path) -> Result<()> {
    let embedded: Vec<_> = workloads.iter().filter_map(|entry| Some((entry.embedded.as_ref()?, entry))).collect();
    if embedded.is_empty() || classes.exists() {
        return Ok(());
    }
    let scratch = tempfile::tempdir_in(classes.parent().unwrap_or(classes))?;
    for (class, text) in SOURCES {
        fs::write(scratch.path().join(format!("{class}.java")), text)?;
    }
    let jars = embedded.iter().flat_map(|(_, entry)| &entry.classpath).map(|jar| folder.join(jar));
    let files: Vec<String> = embedded.iter().map(|(class, _)| format!("{class}.java")).collect();
    javac(jdk, scratch.path(), &files, &std::env::join_paths(jars)?)?;
    Ok(fs::rename(scratch.path().join("classes"), classes)?)
}

/// Compiles `files`, and the sources in `folder` that they use, into `folder/classes`.
pub fn javac(jdk: &Path, folder: &Path, files: &[String], classpath: &std::ffi::OsStr) -> Result<()> {
    let javac = jdk.join("bin/javac");
    let output = Command::new(&javac)
        .args([
            "-J-XX:TieredStopAtLevel=1",
            "--release",
            "17",
            "-proc:none",
            "-sourcepath",
            ".",
            "-d",
            "classes",
            "-cp",
        ])
        .arg(classpath)
        .args(files)
        .current_dir(folder)
        .output()
        .with_context(|| format!("cannot run {}; embedded workloads need a full JDK", javac.display()))?;
    ensure!(output.status.success(), "javac failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
