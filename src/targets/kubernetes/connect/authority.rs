//! The certificate authorities that our own client may trust.
//!
//! rustls takes only a name and a key from an authority's certificate. Go also heeds its dates, whether it is an
//! authority at all, and what it may sign. So only an authority with no such limit is kept, and kubectl judges a server
//! that needs any other.

use std::sync::LazyLock;

use regex::bytes::Regex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use webpki::{EndEntityCert, Error, KeyUsage};

/// In DER: an extended key usage, or basic constraints that have a path length.
static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s-u)\x06\x03\x55\x1d(?:\x25|\x13(?:\x01\x01.)?\x04.\x30.\x01\x01.\x02)").expect("it is valid")
});
/// In DER: a key usage, up to the first byte of its bits.
static KEY_USAGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s-u)\x06\x03\x55\x1d\x0f(?:\x01\x01.)?\x04.\x03..(.)").expect("it is valid"));
const SIGNS_CERTIFICATES: u8 = 0x04;

/// Returns those certificates of a PEM bundle, in DER, that are authorities without a limit.
pub fn unlimited(bundle: &[u8]) -> Vec<Vec<u8>> {
    CertificateDer::pem_slice_iter(bundle).flatten().filter(is_unlimited).map(|der| der.to_vec()).collect()
}

fn is_unlimited(der: &CertificateDer<'_>) -> bool {
    // webpki checks the form and the dates first, so a certificate that gets as far as this error is a live authority.
    let as_server = EndEntityCert::try_from(der).and_then(|certificate| {
        certificate.verify_for_usage(&[], &[], &[], UnixTime::now(), KeyUsage::server_auth(), None, None).map(drop)
    });
    let may_sign = KEY_USAGE.captures_iter(der).all(|usage| usage[1][0] & SIGNS_CERTIFICATES != 0);
    matches!(as_server, Err(Error::CaUsedAsEndEntity)) && may_sign && !LIMIT.is_match(der)
}
