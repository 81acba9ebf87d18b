//! TLS as libpq's `sslmode` defines it: encrypted only, checked against a root, or also by name.

use std::path::Path;
use std::sync::Arc;

use ring::digest;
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
use x509_cert::der::oid::db::{rfc4519, rfc5280, rfc5912};
use x509_cert::der::{Decode, Encode};

use super::address::{Address, SslMode};

type Failure = Box<dyn std::error::Error>;

pub fn session(address: &Address) -> Result<ClientConnection, Failure> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster")]
    let provider = Arc::new(crypto::ring::default_provider());
    let trusted = match address.root_certificates.as_deref() {
        _ if address.ssl_mode < SslMode::VerifyCa => Vec::new(),
        Some(path) if path != Path::new("system") => read_certificates(path)?,
        // Anyone can get a certificate from a public authority, so only the name means anything.
        _ if address.ssl_mode == SslMode::VerifyFull => {
            rustls_native_certs::load_native_certs().certs
        }
        _ => return Err("verify-ca needs the file of your own authority in sslrootcert".into()),
    };
    let verifier = Verifier {
        mode: address.ssl_mode,
        trusted,
        algorithms: provider.signature_verification_algorithms,
    };

    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));

    let config = match (&address.client_certificate, &address.client_key) {
        (Some(certificate), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(key).map_err(|cause| unreadable(key, cause))?;
            builder.with_client_auth_cert(read_certificates(certificate)?, key)?
        }
        (Some(_), None) => return Err("sslcert needs sslkey".into()),
        (None, _) => builder.with_no_client_auth(),
    };
    Ok(ClientConnection::new(Arc::new(config), ServerName::try_from(address.host.clone())?)?)
}

/// The hash of the server's certificate that ties a SCRAM login to this session (RFC 5929).
pub fn end_point_hash(session: &ClientConnection) -> Option<Vec<u8>> {
    let der = session.peer_certificates()?.first()?;

    let algorithm = match Certificate::from_der(der).ok()?.signature_algorithm.oid {
        rfc5912::SHA_1_WITH_RSA_ENCRYPTION
        | rfc5912::SHA_256_WITH_RSA_ENCRYPTION
        | rfc5912::ECDSA_WITH_SHA_256 => &digest::SHA256,
        rfc5912::SHA_384_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_384 => &digest::SHA384,
        rfc5912::SHA_512_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_512 => &digest::SHA512,
        _ => return None,
    };
    Some(digest::digest(algorithm, der).as_ref().to_vec())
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
