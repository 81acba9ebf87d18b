//! What the clients of database servers share: URLs, sockets and TLS.

mod link;
pub mod tls;

pub use link::Link;
use percent_encoding::percent_decode_str;
pub use tls::{SslMode, TlsOptions};

/// Reads `user:password@host:port/dbname?option=value&...` as options of those names, the query's
/// first. A part that is left out is empty. `None` if an escape is not UTF-8.
pub fn url_options(url: &str) -> Option<Vec<(&str, String)>> {
    let (url, query) = url.split_once('?').unwrap_or((url, ""));
    let (credentials, url) = url.rsplit_once('@').unwrap_or(("", url));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (place, database) = url.split_once('/').unwrap_or((url, ""));
    let (host, port) = match place.rsplit_once(':') {
        Some((host, port)) if !port.contains(']') => (host, port),
        _ => (place, ""),
    };
    let host = host.trim_start_matches('[').trim_end_matches(']');

    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    let given = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let placed = [
        ("user", user),
        ("password", password),
        ("host", host),
        ("port", port),
        ("dbname", database),
    ];

    let decoded = |value| Some(percent_decode_str(value).decode_utf8().ok()?.into_owned());
    given.chain(placed).map(|(option, value)| Some((option, decoded(value)?))).collect()
}
