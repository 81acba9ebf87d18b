//! TLS 1.3 with one self-signed certificate, which the sender accepts only if its token pins it.
//! Names, dates and authorities play no part, so nothing expires and nothing needs a DNS entry.

use std::io;
use std::sync::Arc;

use ogg_core::login::Secret;
use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::version::TLS13;
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, ServerConfig,
    SignatureScheme,
};
use serde::{Deserialize, Serialize};

use crate::trust::fingerprint;

const SUBJECT: &str = "opengg";

/// Both parts are DER, in hexadecimal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Certificate {
    public: String,
    key: Secret,
}

impl Certificate {
    pub fn generate() -> io::Result<Self> {
        let made =
            rcgen::generate_simple_self_signed([SUBJECT.to_owned()]).map_err(io::Error::other)?;
        let key = Secret::new(hex::encode(made.signing_key.serialize_der()));

        Ok(Self { public: hex::encode(made.cert.der()), key })
    }

    pub fn pin(&self) -> String {
        fingerprint(self.public.as_bytes())
    }

    pub fn server(&self) -> io::Result<Arc<ServerConfig>> {
        let decode = |text: &str| hex::decode(text).map_err(io::Error::other);
        let (public, key) = (decode(&self.public)?, decode(self.key.reveal())?);

        let mut config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(vec![public.into()], PrivatePkcs8KeyDer::from(key).into())
            .map_err(io::Error::other)?;
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
    }
}

pub fn client(pin: &str) -> io::Result<ClientConnection> {
    let provider = provider();
    let verifier =
        Pinned { pin: pin.to_owned(), algorithms: provider.signature_verification_algorithms };

    let mut config = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&TLS13])
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.resumption = Resumption::disabled();
    config.enable_sni = false;

    let name = ServerName::try_from(SUBJECT).map_err(io::Error::other)?;
    ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)
}

/// Whether a handshake failed because the server is not the one that the token was made by.
pub fn is_stranger(error: &io::Error) -> bool {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    matches!(cause, Some(rustls::Error::InvalidCertificate(_)))
}

fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster")]
    Arc::new(crypto::ring::default_provider())
}

#[derive(Debug)]
struct Pinned {
    pin: String,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if fingerprint(hex::encode(server).as_bytes()) == self.pin {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, server, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
