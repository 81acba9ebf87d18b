//! TLS as the engines' own clients define it: encrypted only, checked against a root, or also by name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore,
    SignatureScheme,
};
use x509_cert::Certificate;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode};

type Failure = Box<dyn std::error::Error>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Debug, Clone)]
pub struct TlsOptions {
    pub mode: SslMode,
    pub root_certificates: Option<PathBuf>,
    pub client_certificate: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
}

pub fn session(host: &str, options: &TlsOptions) -> Result<ClientConnection, Failure> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster")]
    let provider = Arc::new(crypto::ring::default_provider());
    let trusted = match options.root_certificates.as_deref() {
        _ if options.mode < SslMode::VerifyCa => Vec::new(),
        Some(path) if path != Path::new("system") => read_certificates(path)?,
        // Anyone can get a certificate from a public authority, so only the name means anything.
        _ if options.mode == SslMode::VerifyFull => rustls_native_certs::load_native_certs().certs,
        _ => return Err("to verify only the authority, name the file of your own".into()),
    };
    let verifier = Verifier {
        mode: options.mode,
        trusted,
        algorithms: provider.signature_verification_algorithms,
    };

    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));

    let config = match (&options.client_certificate, &options.client_key) {
        (Some(certificate), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(key).map_err(|cause| unreadable(key, cause))?;
            builder.with_client_auth_cert(read_certificates(certificate)?, key)?
        }
        (Some(_), None) => return Err("the client's certificate needs its key".into()),
        (None, _) => builder.with_no_client_auth(),
    };
    Ok(ClientConnection::new(Arc::new(config), ServerName::try_from(host.to_owned())?)?)
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Failure> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|cause| unreadable(path, cause))
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Failure {
    format!("cannot read {}: {cause}", path.display()).into()
}

#[derive(Debug)]
struct Verifier {
    mode: SslMode,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // A self-signed certificate is usually given as its own root.
        if self.mode >= SslMode::VerifyCa && !self.trusted.contains(server) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(self.trusted.iter().cloned());
            let parsed = ParsedCertificate::try_from(server)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.mode == SslMode::VerifyFull
            && !has_only_common_name(&parse(server)?, &name.to_str())
        {
            verify_server_name(&ParsedCertificate::try_from(server)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, server, signature, &self.algorithms)
    }

    /// By the bare key, as `openssl x509 -req` makes version 1 certificates, which rustls cannot parse.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = parse(server)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(
            message,
            &key.into(),
            signature,
            &self.algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(der: &CertificateDer<'_>) -> Result<Certificate, CertificateError> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)
}

/// libpq goes by the common name when a certificate has no alternative names.
fn has_only_common_name(certificate: &Certificate, host: &str) -> bool {
    let body = &certificate.tbs_certificate;
    let mut extensions = body.extensions.iter().flatten();
    let mut attributes = body.subject.0.iter().flat_map(|name| name.0.iter());

    extensions.all(|extension| extension.extn_id != rfc5280::ID_CE_SUBJECT_ALT_NAME)
        && attributes.any(|it| {
            it.oid == rfc4519::CN && it.value.value().eq_ignore_ascii_case(host.as_bytes())
        })
}
