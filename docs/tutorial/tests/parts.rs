//! Tenure's heap properties, over this crate's parts, and a real program on them.

use std::process::Command;

use tenure_proptests::heap_properties;
use tenure_tutorial::registry;

heap_properties!(two_space, registry(), "--gc two-space");
heap_properties!(appel, registry(), "--gc appel");
heap_properties!(brooks, registry(), "--locator brooks");
heap_properties!(value_first, registry(), "--gc generational --barrier value-first");

#[test]
fn javac_compiles_on_the_new_parts() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorial");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("Hello.java"), "class Hello { Runnable task = () -> {}; }").unwrap();
    let classes = ["--gc two-space", "--gc appel --full-at 30 --locator brooks"].map(|options| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tenure-tutorial"));
        command.arg("run").args(options.split(' ')).args(["-Xmx32m", "--gc-stress", "2m", "--verify-heap"]);
        let status = command.args(["com.sun.tools.javac.Main", "Hello.java"]).current_dir(&folder).status().unwrap();
        assert!(status.success(), "{options}");
        let class = std::fs::read(folder.join("Hello.class")).unwrap();
        std::fs::remove_file(folder.join("Hello.class")).unwrap();
        class
    });
    assert_eq!(classes[0], classes[1]);
}

#[test]
fn the_barrier_is_inline_in_compiled_code() {
    let branches = ["two-space", "appel"].map(|gc| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tenure-tutorial"));
        command.args(["run", "--gc", gc, "-Xbatch", "-XX:CompileThresholdScaling=0.05"]);
        command.args(["--print-code", "java.util.HashMap$Node.<init>", "com.sun.tools.javac.Main", "-version"]);
        let listing = String::from_utf8(command.output().unwrap().stdout).unwrap();
        // The fast path ends at the first return.
        let (fast_path, _) = listing.split_once("retq").expect("booting compiles the constructor");
        assert!(!fast_path.contains("call"), "{listing}");
        fast_path.matches("jbe").count()
    });
    assert_eq!(branches, [0, 3], "one test for each of three stores");
}
