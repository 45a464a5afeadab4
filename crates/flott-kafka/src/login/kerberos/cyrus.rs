//! Has Cyrus SASL, which librdkafka logs in with, use the ticket of the client that asks.
//!
//! Its mechanism GSSAPI takes the calling thread's default ticket cache. A copy of that mechanism, which Cyrus prefers
//! as the newer of two equals, first sets this default. Each of librdkafka's threads serves only one client.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::{Arc, Once};
use std::{mem, ptr};

use sasl2_sys::sasl::{
    SASL_CB_AUTHNAME, SASL_FAIL, SASL_NOLOG, SASL_OK, sasl_client_init, sasl_getsimple_t, sasl_seterror,
};
use sasl2_sys::saslplug::{
    sasl_callback_ft, sasl_client_add_plugin, sasl_client_params_t, sasl_client_plug_t, sasl_utils_t,
};

use super::KerberosLogin;
use super::krb5::TicketCache;

unsafe extern "C" {
    fn gssapiv2_client_plug_init(
        utils: *const sasl_utils_t,
        max_version: c_int,
        version: *mut c_int,
        plugins: *mut *mut sasl_client_plug_t,
        count: *mut c_int,
    ) -> c_int;
}

thread_local! {
    /// Keeps the cache that this thread logs in with from being destroyed by a renewal.
    static IN_USE: Cell<Option<Arc<TicketCache>>> = const { Cell::new(None) };
}

/// Must come before the first client of any kind, since Cyrus changes its list of mechanisms without a lock.
pub(crate) fn install() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // SAFETY: no client exists yet, and `describe` does what Cyrus expects of a plug-in.
        let is_added = unsafe {
            sasl_client_init(ptr::null()) == SASL_OK
                && sasl_client_add_plugin(c"flott".as_ptr(), Some(describe)) == SASL_OK
        };
        assert!(is_added, "Cyrus SASL is linked in with its mechanism GSSAPI");
    });
}

/// The copy's context is the original.
unsafe extern "C" fn describe(
    utils: *const sasl_utils_t,
    max_version: c_int,
    version: *mut c_int,
    plugins: *mut *mut sasl_client_plug_t,
    count: *mut c_int,
) -> c_int {
    // SAFETY: the pointers are Cyrus's own. The first of the original plug-ins is GSSAPI, and is static.
    unsafe {
        let status = gssapiv2_client_plug_init(utils, max_version, version, plugins, count);
        if status == SASL_OK {
            let original = *plugins;
            let copy = sasl_client_plug_t {
                glob_context: original.cast(),
                mech_new: Some(begin),
                mech_free: None,
                ..*original
            };
            (*plugins, *count) = (Box::into_raw(Box::new(copy)), 1);
        }
        status
    }
}

/// Starts one login to a broker.
unsafe extern "C" fn begin(
    original: *mut c_void,
    parameters: *mut sasl_client_params_t,
    state: *mut *mut c_void,
) -> c_int {
    // SAFETY: the context is the one that `describe` gave, and the other pointers are valid for the call.
    unsafe {
        let (original, utils) = (&*original.cast::<sasl_client_plug_t>(), &*(*parameters).utils);
        let status = original.mech_new.map_or(SASL_FAIL, |new| new(original.glob_context, parameters, state));
        let Some(ticket) = user_name(utils).and_then(|user| KerberosLogin::ticket_of(&user)) else {
            return status;
        };
        match ticket.and_then(|cache| cache.use_on_this_thread().map(|()| cache)) {
            Ok(cache) => {
                IN_USE.set(Some(cache));
                status
            }
            Err(error) => {
                let message = CString::new(error.to_string()).unwrap_or_default();
                sasl_seterror(utils.conn, SASL_NOLOG, c"%s".as_ptr(), message.as_ptr());
                SASL_FAIL
            }
        }
    }
}

/// The client's `sasl.username`.
///
/// # Safety
/// `utils` must be those of a connection.
unsafe fn user_name(utils: &sasl_utils_t) -> Option<String> {
    let (mut callback, mut context, mut name) = (None, ptr::null_mut(), ptr::null::<c_char>());
    // SAFETY: Cyrus keeps every callback under one type, and the one of this id is a `sasl_getsimple_t`.
    unsafe {
        (utils.getcallback?(utils.conn, SASL_CB_AUTHNAME, &mut callback, &mut context) == SASL_OK)
            .then_some(())?;
        let get = mem::transmute::<sasl_callback_ft, sasl_getsimple_t>(callback)?;
        let is_given =
            get(context, SASL_CB_AUTHNAME as c_int, &mut name, ptr::null_mut()) == SASL_OK && !name.is_null();
        is_given.then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
    }
}
