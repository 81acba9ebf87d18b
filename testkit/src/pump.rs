//! The usual pump, and the token that it needs.

use crate::home::Home;
use crate::wait::assert_matches;

impl Home {
    /// Adds a peer, and gives its token.
    #[track_caller]
    pub fn add_peer(&self, name: &str) -> String {
        assert_matches(r"Token: (\S+)", &self.ggsci(&format!("ADD PEER {name}"))).to_owned()
    }

    /// Stores the token for a port on loopback, and gives what follows RMTHOST.
    #[track_caller]
    pub fn add_host(&self, port: u16, token: &str) -> String {
        let host = format!("127.0.0.1, MGRPORT {port}");
        self.ggsci(&format!("ADD RMTHOST {host}, TOKEN {token}"));
        host
    }

    /// Makes this home the peer `near` of `far`, which it reaches at `port`. Gives what follows
    /// RMTHOST.
    #[track_caller]
    pub fn pair_with(&self, far: &Self, port: u16) -> String {
        self.add_host(port, &far.add_peer("near"))
    }
}

#[derive(Debug, Clone)]
pub struct PumpGroup {
    pub name: &'static str,
    /// A name in `dirdat`.
    pub source: &'static str,
    /// The parameters after EXTRACT. Each EXTTRAIL and RMTTRAIL among them is added.
    pub parameters: String,
    pub megabytes: u32,
}

impl PumpGroup {
    /// PMP1, which sends all of the trail `ea` to the trail `ra` on `host`.
    pub fn to(host: &str) -> Self {
        let parameters = format!("RMTHOST {host}\nRMTTRAIL ./dirdat/ra\nTABLE *.*;");
        Self { name: "pmp1", source: "ea", parameters, megabytes: 10 }
    }

    /// Writes the parameter file and adds the group. It is not started.
    #[track_caller]
    pub fn add(&self, home: &Home) {
        let Self { name, source, parameters, megabytes } = self;
        let mut commands = format!("ADD EXTRACT {name}, EXTTRAILSOURCE ./dirdat/{source}");

        for line in parameters.lines().map(str::trim) {
            if line.starts_with("RMTTRAIL") || line.starts_with("EXTTRAIL") {
                commands += &format!("\nADD {line}, EXTRACT {name}, MEGABYTES {megabytes}");
            }
        }
        home.params(name, &format!("EXTRACT {name}\n{parameters}"));
        home.ggsci(&commands);
    }
}
