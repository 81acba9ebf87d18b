//! A certificate authority for tests of TLS, made with the `openssl` program.

use std::path::PathBuf;
use std::process::Command;

use crate::command::execute;
use crate::scratch::Scratch;
use crate::wait::PATIENCE;

#[derive(Debug)]
pub struct Authority(Scratch);

impl Authority {
    pub fn create() -> Self {
        let authority = Self(Scratch::new());
        authority.certify("authority", "");
        authority
    }

    /// The file to give as `sslrootcert`.
    pub fn certificate(&self) -> PathBuf {
        self.0.path().join("authority.crt")
    }

    /// Gives the files of a new certificate and of its key. `name` is a host or a database user.
    pub fn issue(&self, name: &str) -> (PathBuf, PathBuf) {
        let options = format!(
            "-CA authority.crt -CAkey authority.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:{name}"
        );
        self.certify(name, &options)
    }

    fn certify(&self, name: &str, options: &str) -> (PathBuf, PathBuf) {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -subj /CN={name} -out {name}.crt -keyout {name}.key {options}"
        );
        let mut command = Command::new("openssl");
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        execute(command, "", PATIENCE).expect_success("openssl");

        ["crt", "key"].map(|kind| self.0.path().join(format!("{name}.{kind}"))).into()
    }
}
