//! Logs, statistics, beans and dumps.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use tenure_experiments::stats::{Population, Stats};

use crate::support::{fixture, run};

#[test]
fn statistics_are_written_on_every_way_out() {
    let folder = tempfile::tempdir().unwrap();
    for ending in ["done", "exit 3", "halt 4", "throw"] {
        run(fixture(&format!("--locator handle --stats stats.json Echo gc {ending}")).current_dir(&folder));
        let path = folder.path().join("stats.json");
        let stats = Stats::read(&path).unwrap();
        assert_eq!((&*stats.configuration["locator"], &*stats.pauses.last().unwrap().cause), ("handle", "explicit"));
        assert!(stats.allocated_bytes > 0 && stats.footprint.pool.unwrap().used_bytes > 0, "{ending}");
        fs::remove_file(path).unwrap();
    }
}

#[test]
fn locks_and_stores_are_counted_exactly_in_both_tiers() {
    let folder = tempfile::tempdir().unwrap();
    for options in ["--tier interpret", "-Xbatch", "-Xbatch --locking biased"] {
        let [fewer, more] = [100_000, 300_000].map(|times| {
            let arguments = format!("{options} --count --stats stats.json Echo lock {times}");
            run(fixture(&arguments).current_dir(&folder)).success();
            Stats::read(&folder.path().join("stats.json")).unwrap().counters
        });
        for name in ["locks", "reference_stores"] {
            // The library's own threads may or may not have started by the end.
            assert!((more[name] - fewer[name]).abs_diff(200_000) < 20, "{options}: {fewer:?} {more:?}");
        }
    }
}

#[test]
fn the_census_groups_the_same_objects_three_ways() {
    let folder = tempfile::tempdir().unwrap();
    run(fixture("--stats stats.json --census Beans dump heap.hprof").current_dir(&folder)).success();
    let census = Stats::read(&folder.path().join("stats.json")).unwrap().census.unwrap();
    assert_eq!(census.by_class["Beans$Marker"], Population { objects: 1234, bytes: 1234 * 24 });
    let bytes = |group: &Population| group.bytes;
    let total: u64 = census.by_class.values().map(bytes).sum();
    assert_eq!([census.by_age.values().map(bytes).sum::<u64>(), census.by_size.values().map(bytes).sum()], [total; 2]);
    assert!(census.survival["Full"] > 0.0 && census.survival["Full"] < 1.0, "{:?}", census.survival);
}

#[test]
fn a_full_disk_fails_the_run() {
    let outcome = run(&mut fixture("--stats /dev/full Echo"));
    assert!(outcome.status == Some(1) && outcome.stderr.contains("cannot write /dev/full"), "{outcome:?}");
}

#[test]
fn the_beans_the_log_the_trace_and_the_statistics_agree() {
    let folder = tempfile::tempdir().unwrap();
    let options = "-Xms256m -Xmx256m --stats stats.json --trace trace.json -Xlog:gc:file=gc.log Beans collectors";
    let output = run(fixture(options).current_dir(&folder)).success();
    let [cause, count, millis] = output.lines().collect::<Vec<_>>()[..] else { panic!("{output}") };
    let pauses = Stats::read(&folder.path().join("stats.json")).unwrap().pauses;
    let total = pauses.iter().map(|pause| pause.duration_ns).sum::<u64>() / 1_000_000;
    assert_eq!((cause, count), ("System.gc()", &*pauses.len().to_string()));
    // Each collector's bean rounds down on its own.
    assert!(total.abs_diff(millis.parse().unwrap()) <= 1, "{total} {millis}");

    let log = fs::read_to_string(folder.path().join("gc.log")).unwrap();
    assert_eq!(log.matches("s][info][gc] GC(").count(), pauses.len(), "{log}");
    let trace: Value = serde_json::from_slice(&fs::read(folder.path().join("trace.json")).unwrap()).unwrap();
    let named =
        |name: &str| trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == name).count();
    assert_eq!((named("Full (System.gc())"), named("main")), (6, 1));
}

#[test]
fn logs_follow_their_selections() {
    let details = run(&mut fixture("-Xlog:gc*:stdout:tags Echo gc")).success();
    assert!(details.contains("[gc,start] GC(0) Pause Full (System.gc())\n"), "{details}");
    assert!(!run(&mut fixture("-verbose:gc -XX:+DisableExplicitGC Echo gc")).success().contains("Pause"));
    let classes = run(&mut fixture("-Xlog:class+load,class+init Echo")).success();
    assert!(
        classes.contains("] Echo source: file:") && classes.contains("Echo trigger: main class loader: 'app'"),
        "{classes}"
    );
}

#[test]
fn the_platform_server_reads_every_bean() {
    let names = run(&mut fixture("Beans server")).success();
    for kind in [
        "Memory",
        "MemoryPool",
        "BufferPool",
        "GarbageCollector",
        "Threading",
        "ClassLoading",
        "Runtime",
        "OperatingSystem",
    ] {
        assert!(names.contains(&format!("type={kind}")), "{kind} in {names}");
    }
}

#[test]
fn a_threads_allocation_is_counted_across_collections() {
    assert_eq!(run(&mut fixture("-Xmx16m Beans allocation")).success(), "24000\n");
}

#[test]
fn deadlocks_are_found_by_the_bean_and_by_sigquit() {
    let output = run(&mut fixture("Beans quit")).success();
    assert!(output.starts_with("null true\nfirst WAITING second 1 0\nsecond BLOCKED first 0 1\n"), "{output}");
    let parts = ["\"main\" #1\n", "\tat Beans.main(Beans.java:", "- waiting to lock <", "Java-level deadlock"];
    assert!(parts.iter().all(|part| output.contains(part)), "{output}");
}

/// A cursor over big-endian bytes.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> &'a [u8] {
        self.0.split_off(..count).unwrap()
    }

    fn number(&mut self, bytes: usize) -> usize {
        self.take(bytes).iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte))
    }

    /// Reads a type code, and gives the size of a value of that type.
    fn type_size(&mut self) -> usize {
        [0, 0, 8, 0, 1, 2, 4, 8, 1, 2, 4, 8][self.number(1)]
    }

    /// Skips a sub-record of a heap dump, and gives its class if it is an instance.
    fn instance_class(&mut self) -> Option<usize> {
        let (tag, _id) = (self.number(1), self.take(8));
        let rest = match tag {
            0x01 | 0x03 | 0x08 => 8,
            0x20 => {
                self.take(4 + 6 * 8 + 4 + 2);
                for _ in 0..self.number(2) {
                    let (_name, size) = (self.take(8), self.type_size());
                    self.take(size);
                }
                self.number(2) * 9
            }
            0x21 => {
                let (_trace, class, size) = (self.take(4), self.number(8), self.number(4));
                self.take(size);
                return Some(class);
            }
            0x22 => (self.take(4), self.number(4)).1 * 8 + 8,
            0x23 => (self.take(4), self.number(4)).1 * self.type_size(),
            _ => panic!("unknown sub-record {tag}"),
        };
        self.take(rest);
        None
    }
}

fn markers_in(dump: &[u8]) -> usize {
    let mut file = Reader(dump.strip_prefix(b"JAVA PROFILE 1.0.2\0\0\0\0\x08").unwrap().split_at(8).1);
    let (mut strings, mut marker, mut count) = (HashMap::new(), None, 0);
    while !file.0.is_empty() {
        let (tag, _time, length) = (file.number(1), file.take(4), file.number(4));
        let mut body = Reader(file.take(length));
        match tag {
            0x01 => _ = strings.insert(body.number(8), body.0),
            0x02 => {
                let [_serial, class, _trace, name] = [4, 8, 4, 8].map(|bytes| body.number(bytes));
                marker = marker.or((strings[&name] == b"Beans$Marker").then_some(class));
            }
            0x1C => {
                while !body.0.is_empty() {
                    count += usize::from(body.instance_class().is_some_and(|class| Some(class) == marker));
                }
            }
            _ => {}
        }
    }
    count
}

#[test]
fn heap_dumps_count_instances_under_each_locator() {
    for locator in ["direct", "handle", "fat-handle"] {
        let folder = tempfile::tempdir().unwrap();
        let mut dump = fixture(&format!("--locator {locator} Beans dump heap.hprof"));
        run(dump.current_dir(&folder)).success();
        let path = folder.path().join("heap.hprof");
        assert!(run(&mut dump).stderr.contains("File exists"), "a second dump must not replace the first");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(markers_in(&fs::read(path).unwrap()), 1234, "{locator}");
    }
}

#[test]
fn running_out_of_memory_dumps_the_heap_and_exits() {
    let folder = tempfile::tempdir().unwrap();
    let options = "-Xmx16m -XX:+HeapDumpOnOutOfMemoryError -XX:HeapDumpPath=full.hprof -XX:+ExitOnOutOfMemoryError";
    assert_eq!(run(fixture(options).args(["Beans", "fill"]).current_dir(&folder)).status, Some(3));
    assert!(markers_in(&fs::read(folder.path().join("full.hprof")).unwrap()) > 100_000);
}
