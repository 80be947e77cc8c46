//! TLS for PostgreSQL connections: libpq's parameter `sslmode` and its companions, on rustls.
//!
//! | `sslmode` | Encrypts | Checks the server's certificate |
//! |---|---|---|
//! | `disable` | never | no |
//! | `allow`, `prefer` | if the server can | only if `sslrootcert` is given |
//! | `require` | always | only if `sslrootcert` is given |
//! | `verify-ca` | always | yes |
//! | `verify-full` | always | yes, and that it names the host |
//!
//! A certificate that is checked against the system's authorities must always name the host.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

/// The TLS parameters of a store's URL.
pub(super) struct TlsOptions<'a> {
    /// The value of `sslmode`.
    pub mode: &'a str,
    /// The value of `sslrootcert`: a file of trusted authorities, or the word `system`.
    pub authorities: Option<&'a str>,
    /// The value of `sslcert`: the file of the client's own certificate.
    pub client_certificate: Option<&'a str>,
    /// The value of `sslkey`: the file of that certificate's private key.
    pub client_key: Option<&'a str>,
}

/// Why the TLS parameters can't be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum TlsOptionsError {
    #[error("`sslmode` is disable, allow, prefer, require, verify-ca or verify-full")]
    UnknownMode,
    #[error("`sslcert` and `sslkey` go together")]
    IncompleteClientIdentity,
    #[error("can't read a key from {file}: {source}")]
    UnreadableKey { file: String, source: pem::Error },
    #[error("can't read certificates from {file}: {source}")]
    UnreadableCertificates { file: String, source: pem::Error },
    #[error("can't use `sslcert` with `sslkey`: {0}")]
    UnusableClientIdentity(#[source] rustls::Error),
    #[error("{origin} has no certificate to trust; give one as `sslrootcert`")]
    NoAuthorities { origin: String },
    #[error(transparent)]
    Rustls(rustls::Error),
}

/// Checks as much of a server's certificate as `sslmode` asks for. The verifier that comes with
/// rustls always checks everything.
#[derive(Debug)]
struct CertificateVerifier {
    /// The authorities of which one must have signed it. With `None`, any certificate is accepted.
    authorities: Option<RootCertStore>,
    checks_host_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl TlsOptions<'_> {
    /// Gives the driver's own mode, which says only whether to encrypt, and a connector that checks
    /// certificates.
    pub fn connector(&self) -> Result<(SslMode, MakeRustlsConnect), TlsOptionsError> {
        let (driver_mode, checks_certificate) = match self.mode {
            "disable" => (SslMode::Disable, false),
            "allow" | "prefer" => (SslMode::Prefer, self.authorities.is_some()),
            "require" => (SslMode::Require, self.authorities.is_some()),
            "verify-ca" | "verify-full" => (SslMode::Require, true),
            _ => return Err(TlsOptionsError::UnknownMode),
        };

        let authorities_file = self.authorities.filter(|file| *file != "system");
        let authorities =
            if checks_certificate { Some(load_authorities(authorities_file)?) } else { None };
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let verifier = CertificateVerifier {
            authorities,
            // A public authority signs for anybody, so its signature means nothing without the
            // name.
            checks_host_name: self.mode == "verify-full" || authorities_file.is_none(),
            algorithms: provider.signature_verification_algorithms,
        };

        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(TlsOptionsError::Rustls)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (self.client_certificate, self.client_key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate_file), Some(key_file)) => {
                let key = read_private_key(key_file)?;
                builder
                    .with_client_auth_cert(read_certificates(certificate_file)?, key)
                    .map_err(TlsOptionsError::UnusableClientIdentity)?
            }
            _ => return Err(TlsOptionsError::IncompleteClientIdentity),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];

        Ok((driver_mode, MakeRustlsConnect::new(config)))
    }
}

/// Loads the authorities in `file`, or without a file those that the system trusts.
fn load_authorities(file: Option<&str>) -> Result<RootCertStore, TlsOptionsError> {
    let certificates = match file {
        Some(file) => read_certificates(file)?,
        None => rustls_native_certs::load_native_certs().certs,
    };

    let mut authorities = RootCertStore::empty();
    authorities.add_parsable_certificates(certificates);
    if authorities.is_empty() {
        let origin = file.unwrap_or("the system").to_owned();
        return Err(TlsOptionsError::NoAuthorities { origin });
    }
    Ok(authorities)
}

fn read_certificates(file: &str) -> Result<Vec<CertificateDer<'static>>, TlsOptionsError> {
    CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(|source| TlsOptionsError::UnreadableCertificates { file: file.to_owned(), source })
}

fn read_private_key(file: &str) -> Result<PrivateKeyDer<'static>, TlsOptionsError> {
    PrivateKeyDer::from_pem_file(file)
        .map_err(|source| TlsOptionsError::UnreadableKey { file: file.to_owned(), source })
}

impl ServerCertVerifier for CertificateVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(authorities) = &self.authorities else {
            return Ok(ServerCertVerified::assertion());
        };

        let certificate = ParsedCertificate::try_from(certificate)?;
        verify_server_cert_signed_by_trust_anchor(
            &certificate,
            authorities,
            intermediates,
            now,
            self.algorithms.all,
        )?;
        if self.checks_host_name {
            verify_server_name(&certificate, host_name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
