//! Ticket caches of MIT Kerberos, which is linked in beside Cyrus SASL.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use flott_runtime::{Error, ErrorKind, Result};

use crate::admin::text;

/// One of the library's opaque objects.
type Handle = *mut c_void;
type Code = i32;

/// `KRB5_KDC_UNREACH` and `KRB5_REALM_CANT_RESOLVE`.
const MAY_PASS: [Code; 2] = [-1_765_328_228, -1_765_328_164];
/// `KRB5KDC_ERR_PREAUTH_FAILED` and `KRB5KRB_AP_ERR_BAD_INTEGRITY`.
const WRONG_KEY: [Code; 2] = [-1_765_328_360, -1_765_328_353];

/// `krb5_data`.
#[repr(C)]
struct Data(i32, u32, Handle);

/// `krb5_creds`.
#[repr(C)]
struct Credentials {
    magic: i32,
    principals: [Handle; 2],
    keyblock: Keyblock,
    auth_time: u32,
    start_time: u32,
    end_time: u32,
    renew_till: u32,
    is_session_key: u32,
    flags: i32,
    addresses: Handle,
    tickets: [Data; 2],
    authorisation: Handle,
}

/// `krb5_keyblock`.
#[repr(C)]
struct Keyblock(i32, i32, u32, Handle);

unsafe extern "C" {
    fn krb5_init_context(context: *mut Handle) -> Code;
    fn krb5_free_context(context: Handle);
    fn krb5_get_error_message(context: Handle, code: Code) -> *const c_char;
    fn krb5_free_error_message(context: Handle, message: *const c_char);
    fn krb5_parse_name(context: Handle, name: *const c_char, principal: *mut Handle) -> Code;
    fn krb5_principal_compare(context: Handle, one: Handle, other: Handle) -> u32;
    fn krb5_free_principal(context: Handle, principal: Handle);
    fn krb5_kt_resolve(context: Handle, name: *const c_char, keytab: *mut Handle) -> Code;
    fn krb5_kt_close(context: Handle, keytab: Handle) -> Code;
    fn krb5_cc_default_name(context: Handle) -> *const c_char;
    fn krb5_cc_resolve(context: Handle, name: *const c_char, cache: *mut Handle) -> Code;
    fn krb5_cc_get_principal(context: Handle, cache: Handle, principal: *mut Handle) -> Code;
    fn krb5_cc_close(context: Handle, cache: Handle) -> Code;
    fn krb5_cc_destroy(context: Handle, cache: Handle) -> Code;
    fn krb5_get_init_creds_opt_alloc(context: Handle, options: *mut Handle) -> Code;
    fn krb5_get_init_creds_opt_set_out_ccache(context: Handle, options: Handle, cache: Handle) -> Code;
    fn krb5_get_init_creds_opt_free(context: Handle, options: Handle);
    fn krb5_get_init_creds_keytab(
        context: Handle,
        credentials: *mut Credentials,
        principal: Handle,
        keytab: Handle,
        start: i32,
        service: *const c_char,
        options: Handle,
    ) -> Code;
    fn krb5_free_cred_contents(context: Handle, credentials: *mut Credentials);
    fn gss_krb5_ccache_name(minor: *mut u32, name: *const c_char, old_name: *mut *const c_char) -> u32;
}

pub(crate) struct TicketCache {
    name: CString,
    /// It is in memory, and goes with this.
    is_own: bool,
}

impl TicketCache {
    /// A new cache with a new ticket, and when that expires.
    pub(super) fn from_keytab(path: &str, principal: &str) -> Result<(Self, SystemTime)> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name = terminated(&format!("MEMORY:flott-{}", COUNT.fetch_add(1, Ordering::Relaxed)))?;
        let (mut library, path) = (Library::new()?, terminated(&format!("FILE:{path}"))?);
        let made = Self { name, is_own: true };
        let (principal, cache, context) =
            (library.principal(principal)?, library.cache(&made.name)?, library.context);
        // SAFETY: each object is freed by its own function, after its last use. Zeroes are empty credentials.
        let end_time = unsafe {
            let keytab = library.object(
                |out| krb5_kt_resolve(context, path.as_ptr(), out),
                |context, keytab| _ = krb5_kt_close(context, keytab),
            )?;
            let options = library.object(
                |out| krb5_get_init_creds_opt_alloc(context, out),
                |context, options| krb5_get_init_creds_opt_free(context, options),
            )?;
            library.check(krb5_get_init_creds_opt_set_out_ccache(context, options, cache))?;
            let mut credentials = std::mem::zeroed::<Credentials>();
            library.check(krb5_get_init_creds_keytab(
                context,
                &mut credentials,
                principal,
                keytab,
                0,
                ptr::null(),
                options,
            ))?;
            let end_time = credentials.end_time;
            krb5_free_cred_contents(context, &mut credentials);
            end_time
        };
        Ok((made, UNIX_EPOCH + Duration::from_secs(end_time.into())))
    }

    /// A file, or the user's default cache. It must hold a ticket, and that of `principal` if there is one.
    pub(super) fn existing(path: Option<&str>, principal: Option<&str>) -> Result<Self> {
        let mut library = Library::new()?;
        let context = library.context;
        // SAFETY: the default name belongs to the context, and the holder is freed by its own function.
        unsafe {
            let name = match path {
                Some(path) => terminated(&format!("FILE:{path}"))?,
                None => terminated(&text(krb5_cc_default_name(context)))?,
            };
            let cache = library.cache(&name)?;
            let holder = library.object(
                |out| krb5_cc_get_principal(context, cache, out),
                |context, holder| krb5_free_principal(context, holder),
            )?;
            match principal {
                Some(wanted) if krb5_principal_compare(context, holder, library.principal(wanted)?) == 0 => {
                    Err(Error::invalid(format_args!(
                        "{} holds a ticket of another than {wanted}",
                        name.to_string_lossy()
                    )))
                }
                _ => Ok(Self { name, is_own: false }),
            }
        }
    }

    /// Makes it the cache of this thread's GSSAPI calls.
    pub(super) fn use_on_this_thread(&self) -> Result<()> {
        // SAFETY: the call copies the name.
        match unsafe { gss_krb5_ccache_name(&mut 0, self.name.as_ptr(), ptr::null_mut()) } {
            0 => Ok(()),
            status => Err(Error::internal(format_args!("GSSAPI takes no ticket cache: status {status}"))),
        }
    }
}

impl Drop for TicketCache {
    fn drop(&mut self) {
        let Some(Ok(library)) = self.is_own.then(Library::new) else { return };
        let mut cache = ptr::null_mut();
        // SAFETY: destroying a cache frees its handle too.
        unsafe {
            if krb5_cc_resolve(library.context, self.name.as_ptr(), &mut cache) == 0 {
                krb5_cc_destroy(library.context, cache);
            }
        }
    }
}

/// Frees an object of a context.
type Free = fn(Handle, Handle);

/// A context of the library, which has read `krb5.conf`, and the objects that are freed with it.
struct Library {
    context: Handle,
    objects: Vec<(Handle, Free)>,
}

impl Library {
    fn new() -> Result<Self> {
        let mut library = Self { context: ptr::null_mut(), objects: Vec::new() };
        // SAFETY: the call only writes the pointer.
        let code = unsafe { krb5_init_context(&mut library.context) };
        library.check(code).map_err(|error| error.context("cannot read krb5.conf"))?;
        Ok(library)
    }

    fn object(&mut self, make: impl FnOnce(*mut Handle) -> Code, free: Free) -> Result<Handle> {
        let mut object = ptr::null_mut();
        self.check(make(&mut object))?;
        self.objects.push((object, free));
        Ok(object)
    }

    fn principal(&mut self, name: &str) -> Result<Handle> {
        let (context, name) = (self.context, terminated(name)?);
        // SAFETY: the name is copied, and the principal is freed by its own function.
        unsafe {
            self.object(
                |out| krb5_parse_name(context, name.as_ptr(), out),
                |context, principal| krb5_free_principal(context, principal),
            )
        }
    }

    fn cache(&mut self, name: &CStr) -> Result<Handle> {
        let context = self.context;
        // SAFETY: the name is copied, and the handle is freed by its own function.
        unsafe {
            self.object(
                |out| krb5_cc_resolve(context, name.as_ptr(), out),
                |context, cache| _ = krb5_cc_close(context, cache),
            )
        }
    }

    fn check(&self, code: Code) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: both calls take a context that is null, and the message is copied before it is freed.
        let message = unsafe {
            let message = krb5_get_error_message(self.context, code);
            let copy = text(message);
            krb5_free_error_message(self.context, message);
            copy
        };
        let hint = if WRONG_KEY.contains(&code) { ", so its key is wrong or out of date" } else { "" };
        let kind = if MAY_PASS.contains(&code) { ErrorKind::Io } else { ErrorKind::Invalid };
        Err(Error::new(kind, format_args!("{message}{hint}")))
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        self.objects.drain(..).rev().for_each(|(object, free)| free(self.context, object));
        // SAFETY: the context is ours or null, and its objects are gone.
        unsafe { krb5_free_context(self.context) }
    }
}

fn terminated(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::invalid("a name holds a NUL character"))
}
