//! The format PKCS12, bag by bag. OpenSSL's `PKCS12_parse` knows only one key, under the store's own password.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::LazyLock;

use foreign_types::ForeignType;
use openssl::asn1::Asn1Object;
use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::x509::X509;
use openssl_sys::{self as native, OPENSSL_STACK, PKCS7, PKCS8_PRIV_KEY_INFO, PKCS12};

use super::{KeyEntry, StoreEntries, WRONG_PASSWORD, has_issued, reason};

/// The attribute by which Java tells a trusted certificate from one of a key's chain.
const TRUSTED_KEY_USAGE: &str = "2.16.840.1.113894.746875.1.1";

/// A `PKCS12_SAFEBAG`.
type Bag = *mut c_void;

unsafe extern "C" {
    fn PKCS12_mac_present(store: *const PKCS12) -> c_int;
    fn PKCS12_verify_mac(store: *mut PKCS12, password: *const c_char, length: c_int) -> c_int;
    fn PKCS12_unpack_authsafes(store: *const PKCS12) -> *mut OPENSSL_STACK;
    fn PKCS12_unpack_p7data(safe: *mut PKCS7) -> *mut OPENSSL_STACK;
    fn PKCS12_unpack_p7encdata(
        safe: *mut PKCS7,
        password: *const c_char,
        length: c_int,
    ) -> *mut OPENSSL_STACK;
    fn PKCS12_decrypt_skey(bag: Bag, password: *const c_char, length: c_int) -> *mut PKCS8_PRIV_KEY_INFO;
    fn PKCS12_SAFEBAG_get_nid(bag: Bag) -> c_int;
    fn PKCS12_SAFEBAG_get0_attrs(bag: Bag) -> *const OPENSSL_STACK;
    fn PKCS12_SAFEBAG_get0_attr(bag: Bag, attribute: c_int) -> *const c_void;
    fn PKCS12_SAFEBAG_get0_p8inf(bag: Bag) -> *const PKCS8_PRIV_KEY_INFO;
    fn PKCS12_SAFEBAG_get1_cert(bag: Bag) -> *mut native::X509;
    fn PKCS12_SAFEBAG_free(bag: Bag);
    fn X509at_get_attr_by_OBJ(
        all: *const OPENSSL_STACK,
        wanted: *const native::ASN1_OBJECT,
        after: c_int,
    ) -> c_int;
}

pub(super) fn read(
    bytes: &[u8],
    password: Option<&str>,
    key_password: Option<&str>,
) -> Result<StoreEntries, String> {
    let store = Pkcs12::from_der(bytes).map_err(|_| "it is not JKS, PKCS12 or PEM, or it is damaged")?;
    let terminated = |text: &str| CString::new(text).map_err(|_| "its password holds a NUL character");
    let (given, key_password) =
        (terminated(password.unwrap_or(""))?, key_password.map(terminated).transpose()?);
    // An empty password has two encodings.
    let spellings = [given.as_ptr()].into_iter().chain(given.is_empty().then(ptr::null));
    // SAFETY: the store and the passwords outlive the calls.
    let bags = unsafe {
        let is_right = |&password: &*const c_char| {
            PKCS12_mac_present(store.as_ptr()) == 0
                || PKCS12_verify_mac(store.as_ptr(), password, length(password)) == 1
        };
        match { spellings }.find(is_right) {
            Some(right) => {
                StoreBags::of(&store, right, key_password.as_ref().map(|password| password.as_ptr()))
            }
            None if password.is_none() => Err("it needs a password".to_owned()),
            None => Err(WRONG_PASSWORD.to_owned()),
        }
    };
    // What is left on the thread's stack would be taken for the cause of its next error.
    drop(ErrorStack::get());
    bags.map(StoreBags::into_entries)
}

fn length(password: *const c_char) -> c_int {
    if password.is_null() { 0 } else { -1 }
}

#[derive(Default)]
struct StoreBags {
    certificates: Vec<X509>,
    trusted: Vec<X509>,
    keys: Vec<PKey<Private>>,
    has_locked_key: bool,
}

impl StoreBags {
    /// # Safety
    /// Each password must be null or a terminated string.
    unsafe fn of(
        store: &Pkcs12,
        password: *const c_char,
        key_password: Option<*const c_char>,
    ) -> Result<Self, String> {
        let (mut bags, marked) = (Self::default(), Asn1Object::from_str(TRUSTED_KEY_USAGE).map_err(reason)?);
        // SAFETY: each stack is freed with the function of its items, and outlives what is borrowed from it.
        unsafe {
            let safes = OwnedStack::new(PKCS12_unpack_authsafes(store.as_ptr()), |safe| {
                native::PKCS7_free(safe.cast())
            });
            for safe in safes.ok_or_else(|| reason(ErrorStack::get()))?.items() {
                let safe = safe.cast::<PKCS7>();
                let unpacked = match native::OBJ_obj2nid((*safe).type_) {
                    native::NID_pkcs7_data => PKCS12_unpack_p7data(safe),
                    native::NID_pkcs7_encrypted => {
                        with_old_ciphers(|| PKCS12_unpack_p7encdata(safe, password, length(password)))
                    }
                    _ => continue,
                };
                let unpacked = OwnedStack::new(unpacked, |bag| PKCS12_SAFEBAG_free(bag));
                for bag in unpacked.ok_or_else(|| reason(ErrorStack::get()))?.items() {
                    match PKCS12_SAFEBAG_get_nid(bag) {
                        native::NID_certBag => bags.add_certificate(bag, &marked),
                        native::NID_keyBag => bags.keys.extend(key_of(PKCS12_SAFEBAG_get0_p8inf(bag))),
                        native::NID_pkcs8ShroudedKeyBag => {
                            let mut passwords = key_password.into_iter().flat_map(|own| [own, password]);
                            let key = passwords.find_map(|password| unseal(bag, password));
                            bags.has_locked_key |= key.is_none();
                            bags.keys.extend(key);
                        }
                        _ => {}
                    }
                }
            }
        }
        Ok(bags)
    }

    /// # Safety
    /// The bag must be valid.
    unsafe fn add_certificate(&mut self, bag: Bag, marked: &Asn1Object) {
        // SAFETY: the caller's promise. The certificate is a new one.
        unsafe {
            let certificate = PKCS12_SAFEBAG_get1_cert(bag);
            if certificate.is_null() {
                return;
            }
            let certificate = X509::from_ptr(certificate);
            if !PKCS12_SAFEBAG_get0_attr(bag, native::NID_localKeyID).is_null()
                || X509at_get_attr_by_OBJ(PKCS12_SAFEBAG_get0_attrs(bag), marked.as_ptr(), -1) >= 0
            {
                self.trusted.push(certificate.clone());
            }
            self.certificates.push(certificate);
        }
    }

    fn into_entries(self) -> StoreEntries {
        let Self { certificates, trusted, keys, has_locked_key } = self;
        let entry = |key: PKey<Private>| {
            let is_own =
                |certificate: &&X509| certificate.public_key().is_ok_and(|public| public.public_eq(&key));
            let mut chain = vec![certificates.iter().find(is_own)?.clone()];
            while let Some(issuer) = certificates
                .iter()
                .find(|next| has_issued(next, &chain[chain.len() - 1]) && !chain.contains(next))
            {
                chain.push(issuer.clone());
            }
            Some(KeyEntry { key, chain })
        };
        let keys = keys.into_iter().filter_map(entry).collect();
        // Only Java marks certificates as trusted.
        StoreEntries {
            trusted: if trusted.is_empty() { certificates } else { trusted },
            keys,
            has_locked_key,
        }
    }
}

/// # Safety
/// The bag must be valid, and the password null or a terminated string.
unsafe fn unseal(bag: Bag, password: *const c_char) -> Option<PKey<Private>> {
    // SAFETY: the caller's promise. Freeing takes null too.
    unsafe {
        let plain = with_old_ciphers(|| PKCS12_decrypt_skey(bag, password, length(password)));
        let key = key_of(plain);
        native::PKCS8_PRIV_KEY_INFO_free(plain);
        key
    }
}

/// # Safety
/// The pointer must be null or valid.
unsafe fn key_of(plain: *const PKCS8_PRIV_KEY_INFO) -> Option<PKey<Private>> {
    // SAFETY: the caller's promise. The key is a new one.
    unsafe {
        let key = (!plain.is_null()).then(|| native::EVP_PKCS82PKEY(plain)).filter(|key| !key.is_null())?;
        Some(PKey::from_ptr(key))
    }
}

/// Until 2021 Java encrypted certificates with RC2, which OpenSSL 3 keeps in a module. TLS offers none of its ciphers.
fn with_old_ciphers<T>(decrypt: impl Fn() -> *mut T) -> *mut T {
    static LEGACY: LazyLock<Option<Provider>> =
        LazyLock::new(|| Provider::try_load(None, "legacy", true).ok());
    let plain = decrypt();
    if !plain.is_null() {
        return plain;
    }
    LazyLock::force(&LEGACY);
    drop(ErrorStack::get());
    decrypt()
}

/// One of OpenSSL's lists, and how to free an item.
struct OwnedStack(*mut OPENSSL_STACK, fn(*mut c_void));

impl OwnedStack {
    /// # Safety
    /// Unless it is null, the stack must be valid and have no other owner.
    unsafe fn new(stack: *mut OPENSSL_STACK, free: fn(*mut c_void)) -> Option<Self> {
        (!stack.is_null()).then(|| Self(stack, free))
    }

    fn items(&self) -> impl Iterator<Item = *mut c_void> {
        // SAFETY: the stack is valid, and each index is within it.
        unsafe { (0..native::OPENSSL_sk_num(self.0)).map(|index| native::OPENSSL_sk_value(self.0, index)) }
    }
}

impl Drop for OwnedStack {
    fn drop(&mut self) {
        self.items().for_each(self.1);
        // SAFETY: the stack is ours.
        unsafe { native::OPENSSL_sk_free(self.0) }
    }
}
