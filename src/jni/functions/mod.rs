//! The JNI function table.
//!
//! These functions are called only from C, through [`with_env`]. So one that takes a raw pointer may rely on what
//! the JNI specification demands of it.

mod arrays;
mod calls;
mod classes;
mod exceptions;
mod members;
mod objects;
mod references;
mod strings;

use std::sync::LazyLock;

use tenure_runtime::{Local, Thread, release};

use crate::with_env;

static TABLE: LazyLock<Vec<usize>> = LazyLock::new(table);

/// The thread as a `JNIEnv*`.
#[inline]
pub(crate) fn env_of(t: &mut Thread) -> *mut Thread {
    t.jni_functions.set(TABLE.as_ptr().cast());
    t
}

/// The C forms of functions.
macro_rules! each {
    ($($function:expr),+ $(,)?) => { &[$(with_env($function)),+][..] };
}

/// The C forms of a generic function: for any types given, and then for each primitive type in the table's order.
macro_rules! family {
    ($module:ident::$function:ident $(, $first:ty)?) => {
        family!(@ $module::$function: $($first,)? bool, i8, u16, i16, i32, i64, f32, f64)
    };
    (@ $module:ident::$function:ident: $($type:ty),+) => { each![$($module::$function::<$type>),+] };
}

/// The table, in the order that the specification fixes.
fn table() -> Vec<usize> {
    [
        &[0; 4][..],
        each![|_: &mut Thread| Ok(release::jni_version()), classes::define, classes::find],
        each![members::from_reflected_method, members::from_reflected_field, members::to_reflected_method],
        each![classes::superclass, classes::is_assignable, members::to_reflected_field],
        each![exceptions::throw, exceptions::throw_new, exceptions::occurred, exceptions::describe],
        each![exceptions::clear, exceptions::fatal_error, references::push_frame, references::pop_frame],
        each![references::new_global::<false>, references::delete_global, references::delete_local],
        each![references::is_same, references::new_local, references::ensure_capacity, objects::allocate],
        &calls::constructing(),
        each![objects::class_of, objects::is_instance, members::method_id::<false>],
        &calls::dispatching(),
        &calls::nonvirtual(),
        each![members::field_id::<false>],
        family!(members::get, Local),
        family!(members::set, Local),
        each![members::method_id::<true>],
        &calls::statics(),
        each![members::field_id::<true>],
        family!(members::get_static, Local),
        family!(members::set_static, Local),
        each![strings::new, strings::length, strings::chars, strings::release],
        each![strings::new_utf, strings::utf_length, strings::utf_chars, strings::release],
        each![arrays::length, arrays::new_of_objects, arrays::element, arrays::set_element],
        family!(arrays::new),
        &[with_env(arrays::elements); 8],
        &[with_env(arrays::release_elements); 8],
        &[with_env(arrays::region); 8],
        &[with_env(arrays::set_region); 8],
        each![classes::register_natives, classes::unregister_natives, objects::enter_monitor, objects::exit_monitor],
        each![objects::java_vm, strings::region, strings::utf_region, arrays::enter_critical, arrays::exit_critical],
        each![strings::chars, strings::release, references::new_global::<true>, references::delete_global],
        each![exceptions::check, objects::new_direct_buffer, objects::buffer_address, objects::buffer_capacity],
        each![references::kind, classes::module, objects::is_virtual_thread, strings::utf_length_as_long],
    ]
    .concat()
}

/// A copy of `bytes` for native code, which gives it back to [`libc::free`]. Two zero bytes follow it.
fn lend(t: &mut Thread, bytes: &[u8], is_copy: *mut bool) -> tenure_runtime::Result<*mut u8> {
    // SAFETY: the block has room for the bytes and two more, and `is_copy` is null or a place for a `jboolean`.
    unsafe {
        let copy = libc::malloc(bytes.len() + 2).cast::<u8>();
        if copy.is_null() {
            return Err(t.throw(tenure_runtime::thread::throwable::OUT_OF_MEMORY, "C heap space"));
        }
        copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        copy.add(bytes.len()).write_bytes(0, 2);
        report_copy(is_copy, true);
        Ok(copy)
    }
}

fn report_copy(is_copy: *mut bool, value: bool) {
    if !is_copy.is_null() {
        // SAFETY: the caller gave a place for a `jboolean`.
        unsafe { is_copy.write(value) };
    }
}

/// The range of `count` items from `start`, or an exception of class `thrown` if that exceeds `length`.
fn checked_range(
    t: &mut Thread,
    thrown: &str,
    start: i32,
    count: i32,
    length: usize,
) -> tenure_runtime::Result<std::ops::Range<usize>> {
    let end = i64::from(start) + i64::from(count);
    if start < 0 || count < 0 || end > length as i64 {
        return Err(t.throw(thrown, format_args!("Region {start}..{end} out of bounds for length {length}")));
    }
    Ok(start as usize..end as usize)
}

/// A JNI status: zero, or negative with the exception left pending.
fn status<T>(result: tenure_runtime::Result<T>) -> tenure_runtime::Result<i32> {
    Ok(if result.is_ok() { jni_sys::JNI_OK } else { jni_sys::JNI_ERR })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_has_the_specified_size() {
        assert_eq!(super::table().len() * size_of::<usize>(), size_of::<jni_sys::JNINativeInterface_>());
    }
}
