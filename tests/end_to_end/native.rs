//! Native code: a user's own JNI library, and the JDK's.

use crate::support::{JDK, classes, command, fixture, jdk_tool, run, source};

#[test]
fn a_jni_library_behaves_as_on_hotspot() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libnatives.so");
    let includes = ["include", "include/linux"].map(|folder| format!("-I{}", JDK.home.join(folder).display()));
    let mut compile = command("cc");
    compile.args(["-shared", "-fPIC", "-O1", "-pthread", "-o"]).arg(&library).args(includes);
    run(compile.arg(source("fixtures/natives.c"))).success();

    let arguments = ["Natives".into(), library, classes("fixtures").join("Echo.class")];
    let expected = run(jdk_tool("java").arg("-cp").arg(classes("fixtures")).args(&arguments)).success();
    assert!(expected.contains("on attached, daemon true"), "{expected}");
    for options in [
        "--locator direct",
        "--locator handle --tier compile",
        "--locator fat-handle --gc mark-compact",
        "--gc concurrent --gc-stress 64k",
        "--gc concurrent --gc-stress 64k --locator handle",
    ] {
        assert_eq!(run(fixture(options).arg("-Xmx32m").args(&arguments)).success(), expected, "{options}");
    }
}

#[test]
fn hotspot_is_never_mapped() {
    let mut tenure = fixture("Echo file /proc/self/maps");
    let maps = run(tenure.env("LD_LIBRARY_PATH", JDK.lib().join("server"))).success();
    assert!(maps.contains("/libjava.so") && maps.contains("/libnio.so"), "{maps}");
    assert!(!maps.contains("/libjvm.so"), "{maps}");
}
