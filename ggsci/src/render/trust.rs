//! Peers and remote hosts.

use ogg_manager::{HostInfo, Inflow, PeerInfo, TrustReply};

use super::page::Page;

pub fn show(page: &mut Page, reply: &TrustReply) {
    match reply {
        TrustReply::PeerAdded { peer, token } => {
            page.line(format!("Peer {peer} added."));
            page.heading(format!("Token: {}", token.reveal()));
            page.line("It is shown only now. Give it to ADD RMTHOST on the sending host.");
        }
        TrustReply::Peers(peers) if peers.is_empty() => page.line("No peers found."),
        TrustReply::Peers(peers) => peers.iter().for_each(|each| peer(page, each)),
        TrustReply::PeerDeleted(peer) => page.line(format!("Peer {peer} deleted.")),

        TrustReply::HostAdded(_) => page.line("RMTHOST added."),
        TrustReply::Hosts(hosts) if hosts.is_empty() => page.line("No remote hosts found."),
        TrustReply::Hosts(hosts) => hosts.iter().for_each(|each| host(page, each)),
        TrustReply::HostDeleted(_) => page.line("RMTHOST deleted."),
    }
}

fn peer(page: &mut Page, PeerInfo { name, added, sending }: &PeerInfo) {
    page.gap();
    page.field("Peer", name);
    page.field("Added", added);

    if sending.is_empty() {
        page.field("Sending", "Nothing");
    }
    for Inflow { address, group, trail, since, .. } in sending {
        page.field("Sending", format!("{trail} from EXTRACT {group} at {address} since {since}"));
    }
}

fn host(page: &mut Page, HostInfo { host, added }: &HostInfo) {
    page.gap();
    page.field("Remote Host", host);
    page.field("Token Stored", added);
}
