//! The HTTP client, which verifies certificates as the operating system does.

use std::sync::Arc;
use std::time::Duration;
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// The server computes a task's splits on the first request for them, which takes minutes.
const READ_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) fn create_http_client() -> Agent {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, which downloads of public data do not need")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls_config =
        TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(RootCerts::PlatformVerifier);
    Agent::config_builder()
        .tls_config(tls_config.build())
        .user_agent(concat!("foldwise/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(READ_TIMEOUT))
        .build()
        .new_agent()
}

/// Whether `error` means that the server's certificate is not trusted, or that no root certificate could be loaded.
pub(super) fn is_certificate_error(error: &ureq::Error) -> bool {
    let tls_error = match error {
        ureq::Error::Rustls(cause) => Some(cause),
        ureq::Error::Io(cause) => cause.get_ref().and_then(|inner| inner.downcast_ref()),
        _ => None,
    };
    matches!(tls_error, Some(rustls::Error::InvalidCertificate(_) | rustls::Error::General(_)))
}
