//! The two ends of a pump's connection.

use ogg_manager::{Request, TrustRequest};
use ogg_params::{Cursor, remote_host};

use super::{Action, Command, Parsed, Section};

pub const SECTION: Section = Section {
    title: "Peers and remote hosts",
    commands: &[
        Command {
            name: "ADD PEER",
            aliases: &[],
            syntax: "name",
            about: "Lets another home send trails to this one, and opens Manager's port. It prints \
                    the token for that home's ADD RMTHOST, once.",
            example: "ADD PEER london",
            action: Action::Parse(|cursor| ask(TrustRequest::AddPeer(cursor.parse("a name")?))),
        },
        Command {
            name: "INFO PEER",
            aliases: &[],
            syntax: "[name]",
            about: "Shows the peers, and the trails that each is sending. The name may hold * and ?.",
            example: "INFO PEER *",
            action: Action::Parse(|cursor| ask(TrustRequest::InfoPeers(pattern(cursor)?))),
        },
        Command {
            name: "DELETE PEER",
            aliases: &[],
            syntax: "name",
            about: "Cuts a peer off at once, and makes its token worthless. Its trails stay, and a \
                    new peer of that name carries them on. The port closes with the last peer.",
            example: "DELETE PEER london",
            action: Action::Parse(|cursor| ask(TrustRequest::DeletePeer(cursor.parse("a name")?))),
        },
        Command {
            name: "ADD RMTHOST",
            aliases: &[],
            syntax: "host [, MGRPORT n], TOKEN word",
            about: "Stores the token that ADD PEER printed on that host, in place of any other. \
                    Write host and port as the RMTHOST parameter does. The port is 7809 by default.",
            example: "ADD RMTHOST dwhost, MGRPORT 7809, TOKEN \
                      0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
            action: Action::ParseSecret(add_host),
        },
        Command {
            name: "INFO RMTHOST",
            aliases: &[],
            syntax: "[host]",
            about: "Shows the hosts that this home has a token for. The name may hold * and ?.",
            example: "INFO RMTHOST *",
            action: Action::Parse(|cursor| ask(TrustRequest::InfoHosts(pattern(cursor)?))),
        },
        Command {
            name: "DELETE RMTHOST",
            aliases: &[],
            syntax: "host [, MGRPORT n]",
            about: "Forgets a host's token. A group that is sending to it stops when it next connects.",
            example: "DELETE RMTHOST dwhost, MGRPORT 7809",
            action: Action::Parse(|cursor| ask(TrustRequest::DeleteHost(remote_host(cursor)?))),
        },
    ],
};

fn ask(request: TrustRequest) -> Parsed {
    Ok(Request::Trust(request).into())
}

fn pattern(cursor: &mut Cursor) -> Parsed<String> {
    Ok(if cursor.is_done() { "*" } else { cursor.word("a name")? }.to_owned())
}

fn add_host(cursor: &mut Cursor) -> Parsed {
    let host = remote_host(cursor)?;
    cursor.keyword(&["TOKEN"])?;
    let token = cursor.value("a token", &[])?.parse().map_err(|error| cursor.error(error))?;

    ask(TrustRequest::AddHost { host, token })
}
