use heddle_model::*;
use heddle_wire::convert::Wire;
use heddle_wire::proto::*;
use heddle_wire::{HeartbeatRequest, Message};

use crate::*;

fn encoded() -> Vec<u8> {
    let container = |number| ContainerId { number, ..CONTAINER };
    let (exit, diagnostics) = (ExitStatus::OVER_MEMORY, "big".into());
    let mut request = NodeHeartbeat {
        grown: Vec::new(),
        id: node(),
        response_id: 9,
        running: vec![container(1), CONTAINER, container(300), container(4)],
        finished: vec![FinishedContainer { id: container(5), exit, diagnostics }],
        healthy: true,
        health_report: "well".into(),
        label: Some("gpu".into()),
        gauges: NodeGauges { health_checked: Timestamp(8), ..NodeGauges::default() },
        logs: vec![(APP, LogStatus::Running)],
    }
    .to_proto(&types());
    let statuses = &mut request.node_status.as_mut().unwrap().containers_statuses;
    statuses.swap(1, 4);
    statuses[0].diagnostics = Some("up".into());
    statuses[2].diagnostics = Some("läuft".into());
    request.encode_length_delimited_to_vec()
}

/// As text, since a changed byte can make a gauge that is not equal to itself.
fn told(request: Option<HeartbeatRequest>) -> String {
    let mut heartbeat = request.map(|request| request.into_heartbeat(&types()));
    heartbeat.iter_mut().flatten().for_each(|heartbeat| heartbeat.running.sort());
    format!("{heartbeat:?}")
}

#[test]
fn only_unusual_statuses_are_decoded_whole() {
    let request = HeartbeatRequest::decode_length_delimited(encoded().into()).unwrap();
    assert_eq!(request.running.iter().map(ContainerId::serial).collect::<Vec<_>>(), [1, 4, 2]);
    assert_eq!(request.rest.node_status.unwrap().containers_statuses.len(), 2);
}

#[test]
fn whatever_byte_is_changed_it_is_read_as_prost_reads_it() {
    let whole = encoded();
    for at in 0..whole.len() {
        for byte in 0..=u8::MAX {
            let mut bytes = whole.clone();
            bytes[at] = byte;
            let plain = NodeHeartbeatRequestProto::decode_length_delimited(&*bytes).ok();
            let quick = HeartbeatRequest::decode_length_delimited(bytes.into()).ok();
            assert_eq!(
                told(quick),
                told(plain.map(|rest| HeartbeatRequest { running: Vec::new(), rest })),
                "with {byte} at {at}"
            );
        }
    }
}
