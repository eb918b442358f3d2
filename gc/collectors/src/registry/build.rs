//! Building a heap from settings.

use std::sync::Arc;

use tenure_heap::{Header, Heap, Host, Layout, OBJECT_ALIGNMENT, Settings, SettingsError, Width};

use super::{Options, Registry, mismatch, unknown_value};
use crate::heap::{Blueprint, ManagedHeap, Policy};
use crate::memory::MB;
use crate::object::layouts;
use crate::trace::{Workers, Worklist};
use crate::{CollectorSpec, Encoding, Env, LocatorSpec, Naming, Pool};

/// The sizes of heap that can be built. The largest leaves room for side tables in a 47-bit address space.
const HEAP_BYTES: std::ops::RangeInclusive<usize> = 2 * MB..=16 * MB * MB;
/// The default of `--mark-prefetch`.
const PREFETCH: usize = 64;

impl Registry {
    /// Builds the heap that `settings` describe, for the program `host`. It reserves address space, but touches no
    /// memory and starts no thread.
    pub fn build(&self, settings: &Settings, host: Arc<dyn Host>) -> Result<Box<dyn Heap>, SettingsError> {
        let options = Options(&settings.options);
        let (collector, construct) = self.collectors.choose("gc", options.text("gc"))?.value;
        self.check_names(&options, &collector)?;
        let locator = self.locators.choose("locator", options.text("locator"))?.value;
        let barrier = self.barriers.choose("barrier", options.text("barrier").or(Some(collector.barrier)))?.value;
        let header = self.headers.choose("header", options.text("header"))?;
        let fields = self.field_orders.choose("fields", options.text("fields"))?;
        let refuse = |reason| SettingsError(format!("cannot run {reason}"));
        mismatch(&collector, &barrier).map_or(Ok(()), |reason| Err(refuse(reason)))?;
        let compose = self.composer(locator.name, barrier.name).map_err(refuse)?;
        layouts::check(&header.value).map_err(|fault| refuse(format!("--header {}: {fault}", header.name)))?;

        let (min_bytes, max_bytes) = bounds(settings)?;
        let address_space = (collector.address_space)(max_bytes, &options);
        let extended = extend(header.value, &locator);
        let entry_bytes = |references| locator.naming.entry_bytes(&extended, locator.header_words > 0, references);
        let narrow_pool = Pool::span(max_bytes, entry_bytes(Width::W32) as usize);
        let is_in_reach =
            Encoding::reaches(address_space, OBJECT_ALIGNMENT) && Encoding::reaches(narrow_pool, Pool::ALIGNMENT);
        let references = reference_width(&options, is_in_reach, max_bytes)?;
        let layout = Layout {
            header: extended,
            header_in_body: locator.naming != Naming::EntryWithHeader,
            entry_bytes: entry_bytes(references),
            references,
            field_order: fields.value,
        };
        let threads = options.number("gc-threads", 1..=Workers::MAX)?;
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(Workers::MAX));
        let env = Box::new(Env::new(Blueprint {
            layout,
            naming: locator.naming,
            min_bytes,
            max_bytes,
            address_space,
            size_classes: collector.size_classes,
            workers: threads.unwrap_or_else(cores),
            prefetch: options.number("mark-prefetch", 0..=Worklist::MAX_BATCH)?.unwrap_or(PREFETCH),
            verifying: options.switch("verify-heap")?,
            counting: options.switch("count")?,
        })?);

        let chosen = [
            ("gc", collector.name.to_owned()),
            ("locator", locator.name.to_owned()),
            ("references", (8 * references.bytes()).to_string()),
            ("header", header.name.to_owned()),
            ("fields", fields.name.to_owned()),
            ("barrier", barrier.name.to_owned()),
            ("gc-threads", env.workers.count().to_string()),
            ("mark-prefetch", env.prefetch.to_string()),
            ("gc-stress", options.text("gc-stress").unwrap_or("off").to_owned()),
            ("verify-heap", env.verifying.to_string()),
            ("count", env.counting.to_string()),
        ];
        let own = collector.options.iter().map(|option| {
            let value = options.text(option.name).or(option.choices.first().copied());
            (option.name, value.unwrap_or("adaptive").to_owned())
        });
        let policy = Policy {
            kinds: collector.kinds,
            configuration: chosen.into_iter().chain(own).map(|(name, value)| (name.to_owned(), value)).collect(),
            stress_bytes: options.size("gc-stress", 1..=*HEAP_BYTES.end())?,
            always_parallel: threads.is_some(),
        };
        let (collector, access) = (construct(&env, &options)?, compose(&env)?);
        Ok(Box::new(ManagedHeap::new(env, collector, access, policy, host)))
    }

    /// Refuses an option that nothing would read, and a value that is not among a collector's choices.
    fn check_names(&self, options: &Options, collector: &CollectorSpec) -> Result<(), SettingsError> {
        let common = self.common_options();
        for (name, value) in options.0.iter().filter(|(name, _)| common.iter().all(|option| option.name != *name)) {
            let Some(own) = collector.options.iter().find(|option| option.name == name) else {
                return Err(SettingsError(format!("--{name} is not an option of --gc {}", collector.name)));
            };
            if !own.choices.is_empty() && !own.choices.contains(&value.as_str()) {
                let choices: Vec<_> = own.choices.iter().map(|&choice| choice.to_owned()).collect();
                return Err(unknown_value(name, value, &choices));
            }
        }
        Ok(())
    }
}

/// `-Xms` and `-Xmx`, as multiples of 8.
fn bounds(settings: &Settings) -> Result<(usize, usize), SettingsError> {
    let (min, max) = (settings.min_bytes.unwrap_or(0), settings.max_bytes);
    if !HEAP_BYTES.contains(&max) {
        return Err(SettingsError(format!("the maximum heap size (-Xmx) must be from 2 MB to 16 TB, not {max} bytes")));
    }
    if min > max {
        return Err(SettingsError(format!(
            "the initial heap size (-Xms, {min} bytes) exceeds the maximum (-Xmx, {max} bytes)"
        )));
    }
    Ok((min & !7, max & !7))
}

/// Adds a locator's own words to a header.
fn extend(header: Header, locator: &LocatorSpec) -> Header {
    match locator.header_words {
        0 => header,
        words => Header { bytes: header.bytes.next_multiple_of(8) + 8 * words, ..header },
    }
}

/// The width of references, given whether the heap is in reach of narrow ones.
fn reference_width(options: &Options, is_in_reach: bool, max_bytes: usize) -> Result<Width, SettingsError> {
    match (options.text("references"), is_in_reach) {
        (Some("32") | None, true) => Ok(Width::W32),
        (Some("64"), _) | (None, false) => Ok(Width::W64),
        (Some("32"), false) => Err(SettingsError(format!(
            "--references 32 reaches 32 GB, and a heap of {} MB in this configuration spans more",
            max_bytes / MB
        ))),
        (Some(other), _) => Err(unknown_value("references", other, &["32".to_owned(), "64".to_owned()])),
    }
}
