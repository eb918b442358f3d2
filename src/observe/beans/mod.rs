//! The native methods behind the management beans.
//!
//! The JDK's `libmanagement` reaches the VM through a table whose layout changes even between updates of one
//! release. The Java declarations of its natives are stable, so Tenure supplies those by name instead.

mod diagnostic;
mod memory;
mod notifications;
mod runtime;
mod threads;

use std::sync::LazyLock;

use tenure_jni::with_env;
use tenure_runtime::thread::throwable;
use tenure_runtime::{Class, Local, Method, Result, Thread, Value, release, vm};

pub(crate) use notifications::collected;

type Exports = Vec<(&'static str, usize)>;

/// Lists natives as `"mangled class" { "method" => function, .. }`. Each takes its receiver or class first.
macro_rules! natives {
    ($($class:literal { $($method:literal => $function:expr,)* })*) => {
        vec![$($((concat!("Java_", $class, "_", $method), tenure_jni::with_env($function)),)*)*]
    };
}
use natives;

/// The C functions that the stand-in for `libjvm.so` must define for the beans.
pub fn exports() -> Vec<(&'static str, usize)> {
    let interface = vec![("JVM_GetManagement", management_interface as *const () as usize)];
    [interface, runtime::exports(), memory::exports(), threads::exports(), diagnostic::exports()].concat()
}

/// The table that `libmanagement` asks for as it loads. Only its version is ever read.
extern "C" fn management_interface() -> *const usize {
    const GET_VERSION: usize = 2;
    static TABLE: LazyLock<[usize; 64]> = LazyLock::new(|| {
        let refuse = |t: &mut Thread| -> Result<i64> {
            let method = t.find_frame(|frame| Some(frame.method.to_string())).unwrap_or_default();
            Err(t.throw(throwable::UNSUPPORTED_OPERATION, format_args!("Tenure does not support {method}")))
        };
        let mut table = [with_env(refuse); 64];
        table[GET_VERSION] = with_env(|_: &mut Thread| Ok(release::management_version()));
        table
    });
    TABLE.as_ptr()
}

fn class(t: &mut Thread, name: &str) -> Result<&'static Class> {
    t.load_class(vm().boot, name.as_bytes())
}

/// The method of a management class that has this name and takes this many parameters.
fn method(t: &mut Thread, class_name: &str, name: &str, parameters: usize) -> Result<&'static Method> {
    let mut methods = class(t, class_name)?.methods.iter();
    let found = methods.find(|method| method.name == name && method.types().parameters().count() == parameters);
    found.ok_or_else(|| t.throw(throwable::NO_SUCH_METHOD, format_args!("{class_name}.{name}")))
}

fn construct(t: &mut Thread, class: &str, arguments: &[Value]) -> Result<Local> {
    let constructor = method(t, class, "<init>", arguments.len())?;
    t.construct(constructor, arguments)
}

/// The text in a bean's field `name`.
fn name_of(t: &Thread, bean: Local) -> String {
    let field = t.at(bean).class().ancestry().find_map(|class| class.field_named("name"));
    field.map(|field| t.at(bean).field(field).to_text()).unwrap_or_default()
}

fn strings<'a>(t: &mut Thread, texts: impl ExactSizeIterator<Item = &'a str>) -> Result<Local> {
    t.collect_array(tenure_runtime::known_class!("java/lang/String"), texts, |t, text| t.new_string(text))
}
